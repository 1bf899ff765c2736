import textwrap

import pytest

AGENT = """
    import asyncio, os
    from amrita_core import create_agent, minimal_init
    from amrita_core.builtins.agent.events import StepAbortError, StepToolCallEvent
    from amrita_core.hook.event import CompletionEvent
    from amrita_core.hook.on import on_completion
    from amrita_core.tools.manager import simple_tool
    from amrita_sense.hook.event import BaseEvent
    from amrita_sense.hook.matcher import Matcher, MatcherFactory
    from amrita_sense.hook.on import on_event
    from amrita_sense.logging import logger

    logger.remove()

    @simple_tool
    def add(a: int, b: int) -> str:
        '''Add.'''
        print(f"add ran with {a} {b}\\n", end="")  # One write: tools may run side by side.
        return f"private {a + b}"

    async def ask(prompt, workflow=None, **options):
        await minimal_init()
        agent = create_agent(os.environ["OPENAI_BASE_URL"], "none", "scripted", **options)
        async with agent.get_chatobject(prompt, workflow=workflow).begin() as chat:
            return await chat.full_response()

    ADD = 'private: use add {"a": 1, "b": 2}'
"""
QUIET = {"LOG_LEVEL": "CRITICAL"}


def test_an_agents_events_and_matchers(compare, model, receiver):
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
    output = compare(
        AGENT,
        """
        @on_event("agent.tool_call", priority=1, block=False).handle()
        async def passes(event: StepToolCallEvent, matcher: Matcher):
            matcher.pass_event()

        @on_event("agent.tool_call", priority=2, block=False).handle()
        async def decides(event: StepToolCallEvent, matcher: Matcher):
            event.cancel = event.tool_name == "cancel"
            if event.tool_name == "stop":
                matcher.stop_process()
            if event.tool_name == "abort":
                raise StepAbortError("private")
            if event.tool_name == "listed":
                raise KeyError("private")

        async def main():
            for name in ("stop", "cancel", "abort", "listed"):
                event = StepToolCallEvent(0, None, name, "c1", "{  }")
                try:
                    await MatcherFactory.trigger_event(event, exception_ignored=(KeyError,))
                    print(event)
                except BaseException as error:
                    print(repr(error))

        asyncio.run(main())
        """,
        env=QUIET,
    )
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
    assert ("denied" in result.stdout, "ignored" in result.stderr) == (True, False)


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


def test_our_abort_ends_a_step(run):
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
    assert (result.stdout.split(), result.stderr) == (["False", "True"], "")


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
    assert (heard, len(model.requests)) == (["before_llm", "after_llm"], requests)
