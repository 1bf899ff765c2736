import pytest

from tests.backends import servers
from tests.support.boards import replay
from tests.support.programs import ROOT


@pytest.fixture
def collected(programs, receiver, protocol):
    """The traffic example, after it has been through a collector that is not ours."""
    with servers.rotel(receiver.url) as endpoints:
        env = {**receiver.env, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
        env["OTEL_EXPORTER_OTLP_ENDPOINT"] = endpoints[protocol]
        programs.otelhooks("run", "--out", "out", ROOT / "examples" / "traffic.py", "0.1", env=env)
        text = "".join(file.read_text() for file in programs.folder.glob("out/*"))
        spans = text.count('"endTimeUnixNano"')
        receiver.wait_for(lambda: len(receiver.spans()) == spans and receiver.logs())
        receiver.wait_for(lambda: receiver.count("otelhooks.events") == len(receiver.events()))
    return receiver


def test_a_run_goes_through_a_collector_and_comes_back_from_jaeger(collected):
    board = replay((event.name, event.data) for event in collected.events("kanban_"))
    assert board == {0: "done", 1: "done", 2: "blocked", 3: "failed", 4: "done"}

    def search(tags):
        return servers.call(jaeger, "/api/traces", service="traffic", tags=tags)["data"]

    (denied,) = [span for span in collected.spans("execute_tool") if span.outcome == "deny"]
    sent = sorted(span.name for span in collected.spans() if span.trace_id == denied.trace_id)
    with servers.jaeger(collected.spans()) as jaeger:
        by_denial = '{"otelhooks.decided_by": "publishing policy"}'
        (trace,) = servers.until(
            lambda: [found for found in search(by_denial) if len(found["spans"]) == len(sent)]
        )
        assert [found["traceID"] for found in search('{"otelhooks.slow": "true"}')] == [
            trace["traceID"]
        ]
    assert sorted(span["operationName"] for span in trace["spans"]) == sent
    assert [span["operationName"] for span in trace["spans"] if not span["references"]] == [
        "job write_post"
    ]
