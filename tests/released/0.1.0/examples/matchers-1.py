import asyncio

from otelhooks import AgentRunState, MatcherFactory, StepToolCallEvent, on_event


@on_event("agent.tool_call")
async def no_shell(event: StepToolCallEvent) -> None:
    event.cancel = event.tool_name == "shell"


call = StepToolCallEvent.constructor(AgentRunState(tool_name="shell"))
asyncio.run(MatcherFactory.trigger_event(call))
print(call.cancel)
