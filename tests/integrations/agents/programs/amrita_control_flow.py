import asyncio

from amrita_core.builtins.agent.events import StepAbortError, StepToolCallEvent
from amrita_sense.hook.matcher import Matcher, MatcherFactory
from amrita_sense.hook.on import on_event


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
