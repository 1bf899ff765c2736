import shutil
import textwrap
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")

AGENT = """
    import asyncio
    from amrita_agent import ADD, ask
    from amrita_core.builtins.agent.events import StepAbortError, StepToolCallEvent
    from amrita_core.hook.event import CompletionEvent
    from amrita_core.hook.on import on_completion
    from amrita_sense.hook.matcher import MatcherFactory
    from amrita_sense.hook.on import on_event
"""
QUIET = {"LOG_LEVEL": "CRITICAL"}


@pytest.fixture(autouse=True)
def agent_module(programs):
    shutil.copy(PROGRAMS / "amrita_agent.py", programs.folder)


def test_a_run_is_one_trace_with_its_events_and_a_span_for_each_matcher(compare, model, receiver):
    output = compare(
        AGENT,
        """
        @on_event("agent.tool_call", block=False).handle()
        async def note(event: StepToolCallEvent):
            print("heard", event.arguments)

        @on_completion().handle()
        async def broken(event: CompletionEvent):
            raise KeyError("private")

        print(asyncio.run(ask(ADD)))
        """,
        env=QUIET,
    )
    assert "add ran with 1 2" in output
    names = [event.name for event in receiver.events() if not event.name.startswith("agent.step")]
    assert names == ["before_llm", "before_tool", "after_tool", "after_llm"]
    assert receiver.span("hook __main__.note").trace_id == receiver.event("before_tool").trace_id
    assert receiver.span("hook __main__.broken").failed
    assert receiver.span("execute_tool add").parent == receiver.span("invoke_agent").id
    assert len({span.trace_id for span in receiver.spans()}) == 1


def test_control_flow_is_recorded_as_decisions(compare, receiver):
    output = compare(AGENT, (PROGRAMS / "amrita_control_flow.py").read_text(), env=QUIET)
    assert "StepAbortError('private')" in output
    assert {span.outcome for span in receiver.spans("hook __main__.passes")} == {"allow"}
    outcomes = [span.outcome for span in receiver.spans("hook __main__.decides")]
    assert outcomes == ["block", "deny", "deny", "block"]
    decisions = [event.attributes["otelhooks.decision"] for event in receiver.events()]
    assert decisions == ["allow", "deny", "deny", "block"]
    assert not any(span.failed for span in receiver.spans())


def test_our_hooks_rewrite_and_stop_its_tools_and_requests(programs, model):
    guards = """
        import otelhooks as oh
        oh.add_hook("before_llm", lambda chat: setattr(chat, "prompt", chat.prompt + " please"))
        oh.add_hook("before_tool", lambda call: call.arguments.update(b=10))

        async def main():
            await ask(ADD)
            oh.add_hook("before_tool", lambda call: False)
            await ask(ADD)
            oh.add_hook("after_llm", lambda chat: False)
            try:
                await ask("withheld")
            except oh.HookDenied:
                print("denied")

        asyncio.run(main())
    """
    result = programs.python(textwrap.dedent(AGENT) + textwrap.dedent(guards), env=QUIET)
    assert [line for line in result.stdout.splitlines() if "ran" in line] == ["add ran with 1 10"]
    assert model.requests[0].question.prompt.count("please") == 1
    assert sum("withheld" in request.question.prompt for request in model.requests) == 1
    assert "denied" in result.stdout
    assert "ignored" not in result.stderr


@pytest.fixture
def run(programs, model):
    def run(*parts):
        source = "\n".join(map(textwrap.dedent, (AGENT, "import otelhooks as oh", *parts)))
        return programs.python(source, env=QUIET)

    return run


def test_the_model_hears_our_reason_for_each_call_that_we_deny(run, model):
    result = run("""
        @on_event("agent.tool_call", block=False).handle()
        async def theirs(event: StepToolCallEvent):
            event.cancel = '"a": 4' in event.arguments

        oh.add_hook("before_tool", lambda c: c.arguments["a"] != 1 or oh.HookResult.deny("odd"))
        oh.add_hook("after_tool", lambda c: "2" not in c.result or oh.HookResult.deny("secret"))
        asyncio.run(ask(" ".join('use add {"a": %d, "b": 0}' % a for a in (1, 2, 3, 4))))
    """)
    *ours, theirs = (m["content"] for m in model.requests[-1]["messages"] if m["role"] == "tool")
    assert ours == [
        "The call of add was denied: odd",
        "The result of add was withheld: secret",
        "private 3",
    ]
    assert theirs.startswith("Cancelled")
    assert sorted(result.stdout.splitlines()) == ["add ran with 2 0", "add ran with 3 0"]


def test_a_call_is_put_to_our_hooks_once_even_if_they_rewrite_it(run):
    result = run("""
        oh.add_hook("before_tool", lambda call: call.arguments.update(b=10))
        oh.add_hook("*_tool", lambda call: print(call.event_name))
        asyncio.run(ask(ADD))
    """)
    assert result.stdout.splitlines() == ["before_tool", "add ran with 1 10", "after_tool"]


def test_a_strategy_that_only_uses_call_tool_is_guarded(run):
    result = run("""
        from amrita_core.builtins.agent.react_base import NoActionAgentStrategy
        from amrita_core.types import Function, ToolCall

        class Direct(NoActionAgentStrategy):
            async def run(self):
                for a in (1, 2):
                    function = Function(name="add", arguments='{"a": %d, "b": 0}' % a)
                    print(await self.call_tool(ToolCall(id="c", function=function)))

        oh.add_hook("before_tool", lambda c: c.arguments["a"] != 1 or oh.HookResult.deny("odd"))
        oh.add_hook("before_tool", lambda call: call.arguments.update(b=10))
        oh.add_hook("after_tool", lambda call: setattr(call, "result", call.result.upper()))
        asyncio.run(ask("hi", strategy=Direct))
    """)
    assert result.stdout.splitlines() == [
        "The call of add was denied: odd",
        "add ran with 2 10",
        "PRIVATE 12",
    ]


def test_our_step_abort_error_ends_its_step(run):
    result = run("""
        from amrita_core.builtins.agent.events import StepIterationEvent

        @oh.on_event("agent.step_iteration")
        async def enough(event):
            if event.step_index:
                raise oh.StepAbortError("budget spent")

        for step in (0, 1):
            event = StepIterationEvent(step, None, [])
            asyncio.run(MatcherFactory.trigger_event(event, exception_ignored=(StepAbortError,)))
            print(event.end_step)
    """)
    assert result.stdout.split() == ["False", "True"]
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("workflow", "requests"), [("None", 3), ("SIMPLE_CHAT", 1)], ids=["with events", "without"]
)
def test_a_chat_whose_client_we_see_too_is_heard_once(run, model, workflow, requests):
    chat = f"""
        from amrita_core.builtins.workflows import SIMPLE_CHAT
        oh.add_hook("*_llm", lambda event: print(event.event_name), observe=True)
        asyncio.run(ask(ADD, {workflow}))
    """
    heard = [word for word in run(chat).stdout.split() if "_" in word]
    assert heard == ["before_llm", "after_llm"]
    assert len(model.requests) == requests
