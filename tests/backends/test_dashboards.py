import json
import re
import subprocess

import pytest
import yaml

from collector.grafana import generate
from tests.backends import servers
from tests.support.programs import OTELHOOKS, ROOT

ALERTS = ROOT / "collector" / "grafana" / "alerts.yaml"
VARIABLES = {
    "$__rate_interval": "1m",
    "$__range": "30m",
    "${service:regex}": r"(shop\.api|shop\-worker)",
    "$service": ".+",
}

PARSE = """
    const [language, ...queries] = process.argv.slice(1);
    const { parser } = await import(`@grafana/lezer-${language}`);
    const strict = parser.configure({ strict: true });
    queries.forEach((query) => strict.parse(query));
"""


def queries(source):
    found = []
    for file in sorted(generate.FOLDER.iterdir()):
        for panel in json.loads(file.read_text())["panels"]:
            if panel["datasource"]["uid"] == source:
                (target,) = panel["targets"]
                query = target.get("expr") or target["query"]
                found.append(re.sub(r"\$(\w+|\{.*?\})", lambda m: VARIABLES[m[0]], query))
    assert found
    return found


def test_the_committed_dashboards_are_what_the_code_generates():
    committed = {file.name: file.read_text() for file in generate.FOLDER.iterdir()}
    assert committed == generate.files(), "run make dashboards"


def test_every_promql_query_gets_data_with_the_labels_that_it_asks_for(programs, receiver):
    (target,) = servers.addresses(1)
    host, port = target.split(":")
    env = {
        **receiver.env,
        "OTEL_METRICS_EXPORTER": "prometheus",
        "OTEL_EXPORTER_PROMETHEUS_HOST": host,
        "OTEL_EXPORTER_PROMETHEUS_PORT": port,
        "OTEL_BSP_MAX_QUEUE_SIZE": "1",  # So that there are drops to show.
    }
    traffic = [*OTELHOOKS, "run", ROOT / "examples" / "traffic.py", "300"]
    with (
        servers.running(traffic, [target], {**programs.env, **env}),
        servers.prometheus(programs.folder, target, ALERTS) as ask,
    ):
        for query in queries("prometheus"):
            rows = servers.until(lambda q=query: [r for r in ask(q) if float(r["value"][1]) > 0])
            grouped_by = set(re.search(r"by \((.*?)\)", query)[1].split(", ")) - {"le"}
            assert set(rows[0]["metric"]) == grouped_by, query
        recorded = re.findall(r"record: (\S+)\n.*?by \((.*?)\)", ALERTS.read_text(), re.DOTALL)
        assert len(recorded) == 3
        for name, labels in recorded:
            rows = servers.until(lambda n=name: ask(n))
            assert set(rows[0]["metric"]) == {"__name__", *labels.split(", ")}
        servers.until(lambda: ask('ALERTS{alertname="DroppedTelemetry", alertstate="firing"}'))


@pytest.mark.parametrize(("source", "language"), [("loki", "logql"), ("tempo", "traceql")])
def test_logql_and_traceql_parse(source, language):
    def parses(*texts):
        node = [servers.program("conda/bin/node"), "--input-type=module", "-e", PARSE, language]
        return subprocess.run([*node, *texts], cwd=servers.program("node")).returncode == 0

    assert parses(*queries(source))
    assert not parses(queries(source)[0].replace("}", "", 1))


def test_logql_traceql_and_sampling_ask_for_what_is_really_exported(programs, receiver):
    example = ROOT / "examples" / "traffic.py"
    programs.otelhooks("run", "--events", "both", example, "0.1", env=receiver.env)
    logs = [{k.replace(".", "_"): v for k, v in log.attributes.items()} for log in receiver.logs()]
    for query in queries("loki"):
        filters = re.findall(r'\| (\w+)=~?"(.*?)"', query)
        found = [log for log in logs if all(re.fullmatch(v, str(log.get(k))) for k, v in filters)]
        assert filters and set(re.findall(r"\{\{\.(\w+)", query)) <= set(found[0]), query

    spans = [
        {**s.attributes, "name": s.name, "status": s.failed and "error"} for s in receiver.spans()
    ]
    for query in queries("tempo"):
        tests = re.findall(r'&& (?:span\.)?([\w.]+) =~? "?([^"&}]*[^"&} ])', query)
        assert tests and any(
            all(re.fullmatch(v, str(span.get(k)).lower()) for k, v in tests) for span in spans
        ), query

    gateway = yaml.safe_load((ROOT / "collector" / "fleet" / "gateway.yaml").read_text())
    _, denials, slow, _ = gateway["processors"]["tail_sampling"]["policies"]
    assert any(s.get(denials["string_attribute"]["key"]) == "deny" for s in spans)
    assert any(s.get(slow["boolean_attribute"]["key"]) is True for s in spans)


def test_the_alert_rules_pass_their_promtool_tests(programs):
    promtool = servers.program("debian/usr/bin/promtool")
    tests = ROOT / "tests" / "backends" / "alerts.test.yaml"
    assert "SUCCESS" in programs.command(promtool, "test", "rules", tests).stdout
