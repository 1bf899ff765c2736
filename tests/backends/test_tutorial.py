"""The tutorial, from its first command to its search in Jaeger."""

import json
import re
import shlex
from urllib.request import ProxyHandler, build_opener

import yaml

from tests.backends import servers
from tests.support.programs import ROOT
from tests.support.viewing import viewing
from tests.support.walkthrough import Reader, steps

PAGE = "docs/tutorial.md"


def test_the_tutorial_does_what_it_shows(programs, receiver):
    set_up, *rest = steps(PAGE)
    # `make test-backends` has run the first line, and the reader's PATH stands for the second.
    assert set_up.text == "make .venvs/demo.ok\n. .venvs/demo/bin/activate\n"

    receiver.takes = ("traces",)  # As Jaeger does.
    reader = Reader(programs)
    for step in rest:
        if step.text.startswith("otelhooks view "):
            assert_the_page_opens(programs, reader.folder / step.text.split()[-1])
        elif step.text.startswith("docker compose "):
            assert_it_publishes_the_ports(shlex.split(step.text)[3])
        else:
            text = step.text.replace("http://localhost:4318", receiver.url)
            reader.follow(step._replace(text=text))

    assert b"Please refund" not in receiver.raw()
    assert_jaeger_finds_the_denied_run(receiver.spans())


def assert_the_page_opens(programs, recording):
    direct = build_opener(ProxyHandler({}))
    with viewing(programs, recording) as url, direct.open(f"{url}page") as overview:
        assert b"AuditLog.on_tool_end" in overview.read()


def assert_it_publishes_the_ports(compose_file):
    """No container is run. `test_configuration.py` validates the file."""
    compose = yaml.safe_load((ROOT / "tutorial" / compose_file).resolve().read_text())
    published = {port.split(":")[1] for port in compose["services"]["jaeger"]["ports"]}
    assert set(re.findall(r"localhost:(\d+)", (ROOT / PAGE).read_text())) <= published


def assert_jaeger_finds_the_denied_run(spans):
    form = dict(re.findall(r"^\| (\w+) \| `(.+)` \|$", (ROOT / PAGE).read_text(), re.M))
    search = {"service": form["Service"], "tags": json.dumps(dict([form["Tags"].split("=")]))}

    def stored():
        traces = servers.call(jaeger, "/api/traces", service=form["Service"])["data"]
        return sum(len(trace["spans"]) for trace in traces)

    with servers.jaeger(spans) as jaeger:
        servers.until(lambda: stored() == len(spans))
        (trace,) = servers.call(jaeger, "/api/traces", **search)["data"]
    names = {span["spanID"]: span["operationName"] for span in trace["spans"]}
    (guard,) = [s for s in trace["spans"] if s["operationName"] == "hook policy.limit_refunds"]
    assert [names[parent["spanID"]] for parent in guard["references"]] == ["execute_tool refund"]
