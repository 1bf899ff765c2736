from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, before_model
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from otelhooks.testing.scenario import SCOUTS_TASK, dawdle, forecast


@tool
def weather(city: str) -> str:
    """The weather."""
    return forecast(interrupt("Which one?") if city == "Springfield" else city)


@tool
def ask_scout(topic: str) -> str:
    """Ask another agent."""
    scout = create_agent(model, [weather], name="scout")
    return scout.invoke({"messages": SCOUTS_TASK})["messages"][-1].text


def slow_hook(self, serialized, input_str, *, inputs, **_):
    dawdle(inputs.get("city"))


def quick_hook(self, request, handler):
    return handler(request)


async def deny_hook(self, request, handler):
    return refusal(request) or await handler(request)


def refusal(request):
    if request.tool_call["args"].get("city") == "Atlantis":
        return ToolMessage("no such city", tool_call_id=request.tool_call["id"], status="error")
    return None


class Audit(BaseCallbackHandler):
    on_tool_start = slow_hook


class Quick(AgentMiddleware):
    wrap_tool_call = quick_hook

    async def awrap_tool_call(self, request, handler):
        return await handler(request)


class Denier(AgentMiddleware):
    awrap_tool_call = deny_hook

    def wrap_tool_call(self, request, handler):
        return refusal(request) or handler(request)


@before_model(can_jump_to=["end"])
def curfew(state, runtime):
    return {"jump_to": "end"} if "midnight" in state["messages"][0].text else None


model = ChatOpenAI(model="scripted", stream_usage=True)
options = {"middleware": [Quick(), Denier(), curfew], "name": "forecaster"}
agent, config = create_agent(model, [weather, ask_scout], **options), {"callbacks": [Audit()]}


def run(prompt):
    return agent.invoke({"messages": [("user", prompt)]}, config)["messages"][-1].text


async def run_async(prompt):
    return (await agent.ainvoke({"messages": [("user", prompt)]}, config))["messages"][-1].text


async def run_streamed(prompt):
    chunks = agent.astream({"messages": prompt}, config, stream_mode="messages")
    return "".join(
        [chunk.text async for chunk, about in chunks if about["langgraph_node"] == "model"]
    )


def paused(prompt):
    agent = create_agent(model, [weather], checkpointer=InMemorySaver(), name="forecaster")
    config = {"configurable": {"thread_id": 7}}
    assert agent.invoke({"messages": prompt}, config)["__interrupt__"]
    return agent.invoke(Command(resume="Oslo"), config)["messages"][-1].text


def own_model(prompt):
    usage = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
    model = GenericFakeChatModel(messages=iter([AIMessage("Hello", usage_metadata=usage)]))
    return create_agent(model, name="own").invoke({"messages": prompt})["messages"][-1].text
