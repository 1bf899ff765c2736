from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
)
from pydantic_ai.capabilities import AbstractCapability, Hooks
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from otelhooks.testing.scenario import SCOUTS_TASK, dawdle, forecast

MODEL, hooks = "openai-chat:scripted", Hooks()


def weather(context: RunContext, city: str) -> str:
    if city == "Springfield" and not context.tool_call_approved:
        raise ApprovalRequired
    return forecast(city.replace("Springfield", "Oslo"))


async def ask_scout(topic: str) -> str:
    return (await scout.run(SCOUTS_TASK)).output


@hooks.on.before_tool_execute
def deny_hook(context, *, call, tool_def, args):
    if args.get("city") == "Atlantis":
        raise SkipToolExecution("no such city")
    return args


@hooks.on.before_tool_execute
def slow_hook(context, *, call, tool_def, args):
    dawdle(args.get("city"))
    return args


async def quick_hook(self, context, *, call, tool_def, args, handler):
    return await handler(args)


class Quick(AbstractCapability):
    wrap_tool_execute = quick_hook


# The library names each agent after its variable.
scout = Agent(MODEL, tools=[weather])
forecaster = Agent(MODEL, tools=[weather, ask_scout], capabilities=[Quick(), hooks])


def run(prompt):
    return forecaster.run_sync(prompt).output


async def run_async(prompt):
    return (await forecaster.run(prompt)).output


async def run_streamed(prompt):
    async with forecaster.run_stream(prompt) as result:
        return "".join([text async for text in result.stream_text(delta=True)])


async def paused(prompt):
    first = await forecaster.run(prompt, output_type=[str, DeferredToolRequests])
    approved = DeferredToolResults(approvals={first.output.approvals[0].tool_call_id: True})
    history = first.all_messages()
    return (await forecaster.run(message_history=history, deferred_tool_results=approved)).output


async def own_model(prompt):
    answer = ModelResponse([TextPart("Hello")], usage=RequestUsage(input_tokens=7, output_tokens=3))
    return (await Agent(FunctionModel(lambda *_: answer), name="own").run(prompt)).output
