import textwrap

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
        print("add ran with", a, b)
        return f"private {a + b}"

    async def ask(prompt):
        await minimal_init()
        agent = create_agent(os.environ["OPENAI_BASE_URL"], "none", "scripted")
        async with agent.get_chatobject(prompt).begin() as chat:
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


def test_our_hooks_rewrite_and_stop_its_tools_and_are_loud_elsewhere(programs, model):
    guards = """
        import otelhooks as oh
        oh.add_hook("before_llm", lambda chat: setattr(chat, "prompt", chat.prompt + " please"))
        oh.add_hook("before_tool", lambda call: call.arguments.update(b=10))
        oh.add_hook("after_llm", lambda chat: setattr(chat, "response", "rewritten"))

        async def main():
            await ask(ADD)
            oh.add_hook("before_tool", lambda call: False)
            oh.add_hook("before_llm", lambda chat: False)
            await ask(ADD)

        asyncio.run(main())
    """
    result = programs.python(textwrap.dedent(AGENT) + textwrap.dedent(guards), env=QUIET)
    assert [line for line in result.stdout.splitlines() if "ran" in line] == ["add ran with 1 10"]
    assert "please" in str(model.requests[0])
    assert result.stderr.count("the denial is ignored") == 1
