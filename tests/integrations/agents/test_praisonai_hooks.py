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
    assert row["cause"] == "waiting"
    assert row["slow_at"].rpartition("/")[2] == "app.py:7 in greet"


@pytest.mark.parametrize("on_a_loop", [False, True])
def test_what_the_program_fires_through_praisonai_is_heard_once(programs, receiver, on_a_loop):
    from praisonaiagents.hooks import HookEvent as Theirs

    source = f"""
        import asyncio
        import otelhooks as oh
        from praisonaiagents import hooks

        def fire():
            hooks.fire_hook("before_tool")  # PraisonAI has no subscriber yet.
            for event in hooks.HookEvent:
                hooks.add_hook(event, lambda event: None)
                hooks.fire_hook(event)

        async def main():
            fire()
            await asyncio.gather(*asyncio.all_tasks() - {{asyncio.current_task()}})

        oh.add_hook("*", lambda event: print(event.event_name), observe=True)
        asyncio.run(main()) if {on_a_loop} else fire()
    """
    expected = sorted(["before_tool", *(event.value for event in Theirs)])
    assert sorted(programs.run(source, env=receiver.env).stdout.split()) == expected
    assert sorted(event.name for event in receiver.events()) == expected


def test_a_runner_of_the_programs_own_is_heard_with_every_field_and_a_denial_is_loud(programs):
    source = """
        import otelhooks as oh
        from praisonaiagents import hooks

        oh.add_hook("before_tool", lambda call: print(call.tool_name) or False)
        oh.add_hook("message_sending", lambda message: print(message.reply_to))
        run, base = hooks.HookRunner().execute_sync, ("session", ".", "", "0")
        run(hooks.HookEvent.BEFORE_TOOL, hooks.BeforeToolInput(*base, tool_name="pay"))
        print(run(hooks.HookEvent.MESSAGE_SENDING, hooks.MessageSendingInput(*base)))
    """
    result = programs.python(source)
    assert result.stdout.split() == ["pay", "None", "[]"]
    assert result.stderr.count("the denial is ignored") == 1
