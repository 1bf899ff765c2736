import os
import pty
import shutil
import subprocess

import pytest
from otelhooks.report.views.durations import Durations

from tests.support.programs import OTELHOOKS, ROOT

RECORDED = ROOT / "tests" / "released" / "0.1.0" / "recording"


def test_the_terminal_report(programs):
    text = programs.otelhooks("report", RECORDED).stdout
    assert text.index("__main__.notify_owner") < text.index("__main__.audit")
    assert "waiting at /app/slow_subscriber.py:34 in owner_of" in text
    assert "2  __main__.needs_review on before_tool (move): it has not been reviewed" in text
    assert "deliver  8 completed" in text


@pytest.mark.parametrize(("limit", "status"), [("100ms", 1), ("0.2 s", 1), ("1S", 0), ("100", 2)])
def test_fail_over(programs, limit, status):
    stderr = programs.otelhooks("report", RECORDED, "--fail-over", limit, status=status).stderr
    assert ("notify_owner took" in stderr) == (status == 1)


def test_damage_is_skipped_and_counted_and_the_way_it_was_saved_is_not_damage(programs, report):
    (file,) = shutil.copytree(RECORDED, programs.folder / "out").iterdir()
    saved = b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n")
    file.write_bytes(saved + b'[1]\n{"resourceSpans": [7]}\n{"resourceSpans": [{"resou')
    assert report() == {**report(RECORDED), "skipped_lines": 3}


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (None, "there is no folder out"),
        ({"notes.txt": ""}, "holds no recording"),
        ({"package.json": '{\n"name": "x"\n}'}, "no line there is OTLP JSON"),
        ({"a.jsonl": '{"resourceSpans": []}'}, "no otelhooks events or subscribers"),
    ],
)
def test_a_wrong_folder_gets_one_line(programs, content, says):
    for name, text in (content or {}).items():
        programs.write(text, f"out/{name}")
    (line,) = programs.otelhooks("report", "out", status=2).stderr.splitlines()
    assert says in line


def test_recorded_text_stays_text(programs):
    source = """
        import otelhooks as oh
        oh.add_hook("a.b", lambda _: oh.HookResult.deny("\\x1b]0;x\\x07\\n"), name="[red]\\x1b[2J")
        oh.decide("a.b")
    """
    programs.run(source, "--out", "out")
    text = programs.otelhooks("report", "out").stdout
    assert "\x1b" not in text and "[red]\\x1b[2J on a.b: \\x1b]0;x\\x07\\n" in text


def test_a_terminal_gets_a_progress_bar(programs):
    screen, terminal = pty.openpty()
    env = {**programs.env, "TERM": "xterm"}
    command = [*OTELHOOKS, "report", RECORDED]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env=env, check=True)
    assert b"Reading" in os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)


def test_percentiles_are_exact_from_spans_and_marked_from_a_histogram():
    exact, rough = Durations(), Durations()
    exact.values.extend(range(1, 101))
    point = {"explicitBounds": [10, 90], "bucketCounts": [10, 80, 10], "sum": 5050, "max": 100}
    rough.add_histogram(point)
    for durations, estimated in ((exact, False), (rough, True)):
        found = durations.to_json()
        assert [found[key] for key in ("count", "total", "p50", "p95", "max")] == [
            100,
            5050,
            50,
            95,
            100,
        ]
        assert found["estimated"] == estimated
