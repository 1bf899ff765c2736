"""The README's example, which uses PraisonAI's board and jobs."""

from collections import Counter

from tests.support.boards import replay
from tests.support.programs import ROOT
from tests.support.receiver import Receiver

EXAMPLE = ROOT / "examples" / "board_and_jobs.py"


def test_everything_arrives_over_otlp(programs, protocol):
    with Receiver(protocol) as receiver:
        result = programs.otelhooks("run", EXAMPLE, env=receiver.env)
    assert result.stdout in (ROOT / "README.md").read_text()
    assert result.stderr == ""
    assert result.stdout.count("->") == 5

    board = [(event.name, event.data) for event in receiver.events("kanban_")]
    assert replay(board) == {"draft": "done", "publish": "blocked"}
    assert Counter(event.name for event in receiver.events()) == {
        "kanban_task_created": 2,
        "kanban_task_moved": 5,
        "kanban_task_claimed": 2,
        "kanban_task_done": 1,
        "kanban_task_failed": 1,
        "kanban_task_blocked": 1,
        "job_submitted": 2,
        "job_started": 2,
        "job_completed": 2,
    }
    assert [span.failed for span in receiver.spans("job work_on")] == [False, True]

    slow = receiver.span("hook __main__.notify_chat")
    assert slow.attributes["otelhooks.slow"] is True
    assert receiver.parent(slow).name == "job work_on"
    assert slow.resource["service.name"] == "board_and_jobs"
    assert receiver.count("otelhooks.events") == 18
    assert receiver.count("otelhooks.handler.duration") == 6
    assert receiver.dropped() == {}
    assert b"launch post" not in receiver.raw()
    assert b"site is down" not in receiver.raw()


def test_without_a_backend_the_summary_names_the_slow_subscriber(programs):
    summary = programs.otelhooks("run", EXAMPLE).stderr
    assert "5  kanban_task_moved" in summary
    assert f"__main__.notify_chat  {EXAMPLE}:" in summary
