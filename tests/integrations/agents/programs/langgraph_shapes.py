import dataclasses
import operator
import typing

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import StateGraph
from langgraph.types import Command

from otelhooks import HookDenied, add_hook


def weather(city: str, runtime: ToolRuntime):
    "The weather."
    message = ToolMessage(city, tool_call_id=runtime.tool_call_id)
    return Command(update={"messages": [message]})


@wrap_tool_call
def quoting(request, handler):
    return ToolMessage("private", tool_call_id=request.tool_call["id"], status="error")


for middleware in ([], [quoting]):
    agent = create_agent(ChatOpenAI(model="scripted"), [weather], middleware=middleware)
    print(agent.invoke({"messages": 'use weather {"city": "Gotham"}'})["messages"][-1].text)


@dataclasses.dataclass
class State:
    messages: typing.Annotated[list, operator.add]


def answer(state):
    return {"messages": [{"role": "assistant", "content": state.messages[0].content}]}


graph = StateGraph(State).add_node(answer).set_entry_point("answer").compile()
add_hook("after_agent", lambda run: print(run.response))
print(graph.invoke({"messages": [HumanMessage("Byzantium", id="7")]})["messages"][0].id)
try:
    graph.invoke(State([HumanMessage("forbidden")]))
except HookDenied:
    print("HookDenied")
