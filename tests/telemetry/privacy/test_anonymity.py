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


def text_of(file):
    return (gzip.decompress if file.suffix == ".gz" else bytes)(file.read_bytes()).decode()
