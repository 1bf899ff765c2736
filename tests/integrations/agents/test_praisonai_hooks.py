"""PraisonAI's own hook system: its events, payloads and subscribers."""

import pytest

import otelhooks as oh
from otelhooks import HookEvent


def test_every_praisonai_event_is_one_of_ours():
    from praisonaiagents.hooks import HookEvent as Theirs

    ours = {name: member.value for name, member in HookEvent.__members__.items()}
    assert {
        name: member.value for name, member in Theirs.__members__.items()
    }.items() <= ours.items()


@pytest.mark.parametrize(
    "name",
    ["BeforeTool", "AfterTool", "BeforeAgent", "AfterAgent", "BeforeLLM", "AfterLLM", "OnError"],
)
def test_payloads_have_every_field_of_praisonais(name):
    from praisonaiagents.hooks import events

    ours, theirs = getattr(oh, f"{name}Input")(), getattr(events, f"{name}Input")
    assert [field for field in theirs.__dataclass_fields__ if not hasattr(ours, field)] == []


def test_a_praisonai_subscriber_is_followed_into_its_thread(programs, report):
    source = """
        import time
        from praisonaiagents.hooks import add_hook, fire_hook

        @add_hook("session_start")
        def greet(event):
            time.sleep(0.3)

        fire_hook("session_start")
    """
    programs.run(source, "--out", "out")
    (row,) = report()["subscribers"]
    assert (row["cause"], row["slow_at"].rpartition("/")[2]) == ("waiting", "app.py:7 in greet")
