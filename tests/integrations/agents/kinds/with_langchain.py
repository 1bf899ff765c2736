import asyncio
import datetime
from typing import Annotated

from cases import Order, Speed, asked, censor, deny, hook, raises, ran, rewrite, run_all, same, use
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ToolCallLimitMiddleware,
    wrap_tool_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import InjectedState, InjectedToolCallId, ToolRuntime
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from pydantic import BaseModel, BeforeValidator, Field, ValidationError, field_validator

import otelhooks

model = ChatOpenAI(model="scripted")


def answer(tools, prompt, **options):
    return create_agent(model, tools, **options).invoke({"messages": prompt})["messages"][-1].text


@tool
def pay(amount: int) -> str:
    """Pay."""
    return ran.append(amount) or "paid"


def test_injected_arguments_are_not_shown_and_survive_a_rewrite():
    @tool
    def pay(
        amount: int,
        runtime: ToolRuntime,
        state: Annotated[dict, InjectedState],
        call_id: Annotated[str, InjectedToolCallId],
        config: RunnableConfig = None,
    ):
        """Pay."""
        ran.append((amount, len(state["messages"]), call_id == runtime.tool_call_id, bool(config)))

    rewrite(amount="7")
    answer([pay], use("pay", amount="5"))
    same((asked, ran), ([("pay", {"amount": 5})], [(7, 2, True, True)]))


def test_a_subclass_shows_the_defaults_of_the_method_that_runs():
    class Pay(BaseTool):
        def _run(self, amount, express=True, run_manager=None):
            ran.append((amount, express))

        async def _arun(self, amount, express=False):
            ran.append((amount, express))

    pay = Pay(name="pay", description="")
    pay.invoke({"amount": 1})
    asyncio.run(pay.ainvoke({"amount": 2}))
    same([tuple(given.values()) for _, given in asked], ran)
    same(ran, [(1, True), (2, False)])


def test_a_default_that_only_the_function_has_is_shown_and_can_be_rewritten():
    def pay(amount, speed, dry_run=False):
        ran.append((amount, speed, dry_run))

    rewrite(dry_run=True)
    StructuredTool(name="pay", args_schema=Order, func=pay).invoke({"amountCents": "5"})
    same(asked, [("pay", {"amount": 5, "speed": "slow", "dry_run": False})])
    same(ran, [(5, Speed.SLOW, True)])


def test_with_a_json_schema_the_functions_default_wins():
    def pay(amount, express=True):
        ran.append((amount, express))

    schema = {"type": "object", "properties": {"amount": {}, "express": {"default": False}}}
    StructuredTool(name="pay", args_schema=schema, func=pay).invoke({"amount": "5"})
    same((asked, ran), ([("pay", {"amount": "5", "express": True})], [("5", True)]))


def test_a_single_input_has_its_functions_name():
    rewrite(query="b")
    answer([Tool("find", lambda query: ran.append(query), "Find.")], use("find", __arg1="a"))
    same((asked, ran), ([("find", {"query": "a"})], ["b"]))


def test_a_rewrite_leaves_alone_what_could_not_be_validated_again():
    class Visit(BaseModel):
        tags: Annotated[list[str], BeforeValidator(lambda text: text.split(","))]
        day: datetime.date = Field(datetime.date(2020, 1, 1), strict=True)
        floor: int = None
        guests: int

    rewrite(guests="2")
    visit = StructuredTool(name="visit", args_schema=Visit, func=lambda **given: ran.append(given))
    visit.invoke({"tags": "a,b", "guests": 9})
    same(ran, [{"tags": ["a", "b"], "day": datetime.date(2020, 1, 1), "floor": None, "guests": 2}])


def test_arguments_that_are_not_valid_are_validated_once():
    class Never(BaseModel):
        amount: int

        @field_validator("amount")
        @classmethod
        def refuse(cls, amount):
            ran.append(amount)
            raise ValueError

    never = StructuredTool(name="never", args_schema=Never, func=print)
    with raises(ValidationError):
        never.invoke({"amount": 1})
    with raises(ValidationError):
        asyncio.run(never.ainvoke({"amount": 2}))
    same((asked, ran), ([], [1, 2]))


async def test_a_sync_tools_guard_is_awaited_on_the_callers_loop():
    async def guard(_):
        ran.append(asyncio.get_running_loop())

    hook("before_tool", guard)
    await create_agent(model, [pay]).ainvoke({"messages": use("pay", amount="5")})
    same(ran, [asyncio.get_running_loop(), 5])


def test_a_tool_that_calls_itself_is_asked_about_again():
    @tool
    def count(left: int):
        """Count down."""
        return count.invoke({"left": left - 1}) if left else "done"

    asyncio.run(count.ainvoke({"left": 1}))
    same(asked, [("count", {"left": 1}), ("count", {"left": 0})])


def test_a_tool_with_our_decorator_too_is_asked_about_once():
    @tool
    @otelhooks.tool
    def ship(order: Order, speed: Speed, state: Annotated[dict, InjectedState]):
        """Ship."""
        ran.append(speed)

    rewrite(speed="slow")
    answer([ship], use("ship", order={"amountCents": "5"}, speed="fast"))
    same((len(asked), ran), (1, [Speed.SLOW]))


def test_an_after_guard_sees_every_message_in_a_command():
    @tool
    def read(runtime: ToolRuntime):
        """Read."""
        messages = [ToolMessage("read", tool_call_id=runtime.tool_call_id), HumanMessage("SECRET")]
        return Command(update={"messages": messages})

    censor()
    assert "withheld" in answer([read], use("read"))
    hook("after_tool", lambda call: setattr(call, "tool_output", ["a", "b"]), priority=0)
    messages = create_agent(model, [read]).invoke({"messages": use("read")})["messages"]
    same([message.text for message in messages[2:4]], ["a", "b"])


def test_a_call_that_langchain_answers_by_itself_is_no_alarm():
    @wrap_tool_call
    def refusing(request, handler):
        return ToolMessage("no", tool_call_id=request.tool_call["id"])

    answer([pay], use("pay", amount="many"))
    answer([pay], use("pay", amount=5), middleware=[refusing])
    answer([pay], use("pay", amount=5), middleware=[ToolCallLimitMiddleware(run_limit=0)])
    same((asked, ran), ([], []))


def test_a_call_that_a_person_rejects_is_no_alarm():
    options = {"middleware": [HumanInTheLoopMiddleware({"pay": True})]}
    agent = create_agent(model, [pay], checkpointer=InMemorySaver(), **options)
    config = {"configurable": {"thread_id": 1}}
    agent.invoke({"messages": use("pay", amount=5)}, config)
    state = agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), config)
    same((asked, ran, state["messages"][-1].text[:7]), ([], [], "Result:"))


def test_a_structured_output_is_no_tool():
    deny()
    agent = create_agent(model, response_format=ToolStrategy(Order))
    state = agent.invoke({"messages": use("Order", amountCents=5)})
    same(state["structured_response"].amount, 5)
    model.invoke(state["messages"])
    alone = model.with_structured_output(Order, method="function_calling")
    same((alone.invoke(use("Order", amountCents=6)).amount, asked), (6, []))


def test_outside_a_graph_a_bound_tool_is_asked_about_when_it_runs():
    deny()
    (call,) = model.bind_tools([pay]).invoke(use("pay", amount=5)).tool_calls
    same(asked, [])
    assert "denied" in pay.invoke(call).text


def graph_with(schema, node):
    bound, graph = model.bind_tools([schema]), StateGraph(MessagesState)
    graph.add_node("ask", lambda state: {"messages": bound.invoke(state["messages"])})
    return graph.add_node("act", node).add_edge("ask", "act").set_entry_point("ask").compile()


def test_a_schema_that_a_node_runs_itself_is_asked_about_at_the_answer():
    deny()
    schema = {"name": "pay", "parameters": {"type": "object", "properties": {}}}
    with raises(otelhooks.HookDenied):
        graph_with(schema, lambda _: ran.append("paid")).invoke({"messages": use("pay", amount=5)})
    state = graph_with(schema, ToolNode([pay])).invoke({"messages": use("pay", amount=5)})
    same((ran, state["messages"][-1].text), ([], "The call of pay was denied: no"))


def test_the_answer_of_a_graph_that_is_invoked_can_be_withheld():
    hook("after_agent", lambda run: ran.append(run.response) or False)
    with raises(otelhooks.HookDenied):
        answer([], "say secret")
    with raises(otelhooks.HookDenied):
        asyncio.run(create_agent(model).ainvoke({"messages": "say more"}))
    same(ran, ["secret", "more"])


def test_a_tool_with_a_json_schema_gets_the_converted_values_that_guards_saw():
    schema = {"type": "object", "properties": {"force": {"type": "boolean"}}}
    purge = StructuredTool(name="purge", args_schema=schema, func=lambda force: ran.append(force))
    purge.invoke({"force": "false"})
    same((asked, ran), ([("purge", {"force": False})], [False]))


run_all(globals())
