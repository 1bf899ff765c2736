from strands import Agent, ToolContext, tool
from strands.hooks import BeforeToolCallEvent
from strands.interventions import InterventionHandler, Proceed
from strands.middleware import ExecuteToolStage
from strands.models import Model
from strands.models.openai import OpenAIModel

from otelhooks.testing.scenario import SCOUTS_TASK, dawdle, forecast


@tool(context=True)
def weather(city: str, tool_context: ToolContext) -> str:
    """The weather."""
    return forecast(tool_context.interrupt("which") if city == "Springfield" else city)


@tool
def ask_scout(topic: str) -> str:
    """Ask another agent."""
    return str(make("scout")(SCOUTS_TASK))


def slow_hook(event):
    dawdle(event.tool_use["input"].get("city"))


def deny_hook(event):
    if event.tool_use["input"].get("city") == "Atlantis":
        event.cancel_tool = "no such city"


async def quick_hook(context, go_on):
    async for event in go_on(context):
        yield event


def crashing_hook(self, event, **_):
    assert event.tool_use["input"].get("city") != "Chernobyl", "private crash"
    return Proceed()


class Lenient(InterventionHandler):
    name, on_error, before_tool_call = "lenient", "proceed", crashing_hook


def printer(**event):
    pass


def make(name="forecaster", model=None):
    model = model or OpenAIModel(model_id="scripted")
    options = {"callback_handler": printer, "interventions": [Lenient()]}
    agent = Agent(model, tools=[weather, ask_scout], name=name, **options)
    agent.hooks.add_callback(BeforeToolCallEvent, slow_hook)
    agent.hooks.add_callback(BeforeToolCallEvent, deny_hook)
    agent.add_middleware(ExecuteToolStage, quick_hook)
    return agent


def run(prompt):
    agent = make()
    answer = agent(prompt)
    assert agent.callback_handler is printer
    return answer


async def run_async(prompt):
    return await make().invoke_async(prompt)


async def run_streamed(prompt):
    return "".join([event.get("data", "") async for event in make().stream_async(prompt)])


def paused(prompt):
    agent = make()
    (pause,) = agent(prompt).interrupts
    return agent([{"interruptResponse": {"interruptId": pause.id, "response": "Oslo"}}])


class OwnModel(Model):
    update_config = structured_output = None

    def get_config(self):
        return {"model_id": "own"}

    async def stream(self, *_, **__):
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockDelta": {"delta": {"text": "Hello"}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}
        yield {"metadata": {"usage": {"inputTokens": 7, "outputTokens": 3, "totalTokens": 10}}}


def own_model(prompt):
    return make("own", OwnModel())(prompt)
