import gzip
import socket
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs" / "all_about_a_person.py"


@pytest.mark.parametrize(("capture", "is_out"), [("none", False), ("metadata", True)])
def test_with_no_capture_nothing_that_names_a_person_leaves(programs, receiver, capture, is_out):
    script = programs.write(PROGRAM.read_text(), "jane.doe/app.py")
    env = {**receiver.env, "OTEL_EXPERIMENTAL_RESOURCE_DETECTORS": "process,host"}
    env |= {"OTEL_RESOURCE_ATTRIBUTES": "team=payments", "OTELHOOKS_SLOW_MS": "10"}
    programs.otelhooks("run", "--capture", capture, "--out", "out", script, "jane.doe", env=env)

    sent = "".join(str(receiver.requests(signal)) for signal in ("traces", "logs", "metrics"))
    recorded = "".join(map(text_of, (programs.folder / "out").rglob("*.jsonl*")))
    personal = ("jane.doe", "5550123456", "process.executable.path", f'"{socket.gethostname()}"')
    for exported in (sent, recorded):
        assert [each in exported for each in personal] == [is_out] * len(personal)
        assert all(each in exported for each in ("t1", "app.py", "their_tool", "payments"))


@pytest.mark.parametrize("opened", [False, True], ids=["by default", "with capture_fields"])
def test_with_no_capture_events_are_named_only_after_code(programs, receiver, opened):
    script = programs.write(PROGRAM.with_name("topics.py").read_text(), "app.py")
    env = {**receiver.env, "OTELHOOKS_SLOW_MS": "10", "OTELHOOKS_DISABLE": "*.noise"}
    env |= {"OTELHOOKS_CAPTURE_FIELDS": "topic"} if opened else {}
    programs.otelhooks("run", "--capture", "none", "--out", "out", script, env=env)

    recorded = "".join(map(text_of, (programs.folder / "out").rglob("*.jsonl*")))
    for exported in (receiver.raw().decode("latin-1"), recorded):
        assert [each in exported for each in ("jane.doe", "5550123456")] == [opened] * 2
    if not opened:
        points = receiver.points("otelhooks.events")
        assert {point.labels["otelhooks.event"]: point.count for point in points} == {
            **dict.fromkeys(("Bus.shipped", "Bus.Paid", "pyee.shipped", "pyee.Paid"), 1),
            "Bus.publish": 2,
            "pyee.emit": 2,
            "blinker.logged_in": 1,
        }


def text_of(file):
    return (gzip.decompress if file.suffix == ".gz" else bytes)(file.read_bytes()).decode()
