import json
import os
import pty
import re
import shutil
import signal
import subprocess

import pytest

from tests.support.programs import OTELHOOKS, ROOT

RECORDED = ROOT / "tests" / "released" / "0.1.0" / "recording"


def test_the_terminal_report_ranks_subscribers_and_names_causes_denials_and_jobs(programs):
    text = programs.otelhooks("report", RECORDED).stdout
    assert text.index("__main__.notify_owner") < text.index("__main__.audit")
    assert "waiting at /app/slow_subscriber.py:34 in owner_of" in text
    assert "2  __main__.needs_review on before_tool (move): it has not been reviewed" in text
    assert "deliver  8 completed" in text


@pytest.mark.parametrize(("limit", "status"), [("100ms", 1), ("0.2 s", 1), ("1S", 0), ("100", 2)])
def test_fail_over_exits_with_1_only_if_a_call_took_longer(programs, limit, status):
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
        ({"a.jsonl": "\n"}, "has no lines yet"),
        ({"a.jsonl": '{"resourceSpans": [{"resou'}, "no line there is OTLP JSON"),
        ({"a.jsonl.gz": "not gzip"}, "no line there is OTLP JSON"),
        ({"package.json": '{\n"name": "x"\n}'}, "no line there is OTLP JSON"),
        ({"a.jsonl": '{"resourceSpans": []}'}, "no otelhooks events or subscribers"),
    ],
)
@pytest.mark.parametrize("command", ["report out", "view out", "tail out", "show out 1"])
def test_a_wrong_folder_gets_one_line(programs, content, says, command):
    for name, text in (content or {}).items():
        programs.write(text, f"out/{name}")
    result = programs.otelhooks(*command.split(), status=2)
    (line,) = result.stderr.splitlines()
    assert says in line and not result.stdout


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


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--since soon", "give a time such as 10m"),
        ("--since 1m", "the recording ends at"),
        ("--until soon", "give a time such as 10m"),
        ("--until 2020-01-01 --fail-over 1h", "the recording begins at"),
        ("--since 1m --until 2m --fail-over 1h", "--until must be later than --since"),
        ("--json --markdown", "not both"),
        ("--fail-slower 20%", "needs --against"),
        ("--against . --fail-slower 20", "give a percentage"),
        ("--against nowhere", "there is no folder nowhere"),
        ("--html nowhere/report.html", "No such file or directory"),
    ],
)
def test_a_wrong_flag_gets_one_line(programs, flags, says):
    (line,) = programs.otelhooks("report", RECORDED, *flags.split(), status=2).stderr.splitlines()
    assert says in line


def test_since_keeps_what_began_from_then_on(programs):
    source = """
        import datetime, otelhooks
        otelhooks.add_hook("a.*", id)
        for _ in range(3):
            otelhooks.fire_hook("a.early")
        print(datetime.datetime.now().astimezone().isoformat())
        for _ in range(2):
            otelhooks.fire_hook("a.late")
    """
    between = programs.run(source, "--out", "out").stdout.strip()
    for since, events in ((between, {"a.late": 2}), ("1h", {"a.early": 3, "a.late": 2})):
        found = json.loads(programs.otelhooks("report", "out", "--json", "--since", since).stdout)
        assert found["events"] == events
        assert found["subscribers"][0]["calls"] == sum(events.values())


def test_show_prints_a_task_a_job_a_run_or_a_trace(programs, report):
    run = next(run for run in report(RECORDED)["runs"] if run["denials"])
    for id in (run["id"], run["id"][:6], run["trace_id"], run["trace_id"][:8].upper()):
        text = programs.otelhooks("show", RECORDED, id).stdout
        assert (
            "execute_tool move  denied  by __main__.needs_review: it has not been reviewed" in text
        )
    task = programs.otelhooks("show", RECORDED, "web-1").stdout
    assert re.findall(r"(?:created in|→) (\w+)", task) == ["todo", "doing", "review", "done"]
    assert "job deliver" in programs.otelhooks("show", RECORDED, "a35904c0bafbdb1c").stdout


@pytest.mark.parametrize(
    ("id", "says"), [("nobody\n", "has the id 'nobody\\n'"), ("web-", "several")]
)
def test_an_id_that_is_not_of_one_thing_gets_one_line(programs, id, says):
    (line,) = programs.otelhooks("show", RECORDED, id, status=2).stderr.splitlines()
    assert says in line


def test_tail_prints_what_was_there_and_then_each_new_event_once(programs):
    source = """
        import otelhooks, sys
        otelhooks.add_hook("a.b", lambda event: 1 / event.n, name="divides")
        for n in sys.argv[1:]:
            otelhooks.fire_hook("a.b", {"n": int(n)})
    """
    record = ("run", "--out", "out", "--events", "both", programs.write(source))
    programs.otelhooks(*record, 1)
    with programs.start(*OTELHOOKS, "tail", "out") as tail:
        assert tail.stdout.readline().endswith("a.b  n=1\n")
        programs.otelhooks(*record, 2, 0)
        lines = [tail.stdout.readline().split(maxsplit=2)[2] for _ in range(3)]
        min((programs.folder / "out").iterdir(), key=os.path.getmtime).unlink()
        programs.otelhooks(*record, 3)
        assert tail.stdout.readline().endswith("a.b  n=3\n")
        tail.send_signal(signal.SIGINT)
        assert tail.wait() == 0
        assert tail.stderr.read() == ""
    assert {"a.b  n=2\n", "a.b  n=0\n"} < set(lines)
    assert any(line.endswith("failed  ZeroDivisionError\n") for line in lines)
