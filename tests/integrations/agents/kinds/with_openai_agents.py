import asyncio
import dataclasses
import json
from typing import Annotated

import agents
from agents import Agent, FunctionTool, RunContextWrapper, Runner, function_tool, handoff
from agents.realtime import RealtimeAgent, RealtimeModel, RealtimeRunner, realtime_handoff
from agents.realtime.model_events import RealtimeModelToolCallEvent
from cases import Order, Speed, asked, deny, hook, raises, ran, rewrite, run_all, same, use
from pydantic import AfterValidator, BaseModel

import otelhooks
from otelhooks import HookDenied

admin = Agent("admin", model="scripted")


def run(prompt, **options):
    return Runner.run_sync(Agent("desk", model="scripted", **options), prompt)


@function_tool
def pay(amount: int) -> str:
    return ran.append(amount) or "paid"


class Ticket(BaseModel):
    urgency: Annotated[int, AfterValidator(lambda urgency: ran.append("validated") or urgency)]
    speed: Speed = Speed.SLOW


def test_the_context_is_not_shown_and_our_decorator_is_the_same_call():
    @function_tool
    @otelhooks.tool
    def ship(context: RunContextWrapper, order: Order, *, speed: Speed = Speed.FAST):
        ran.append(order.amount)

    run(use("ship", order={"amountCents": "5"}), tools=[ship])
    same(asked, [("ship", {"order": {"amount": 5, "speed": "slow"}, "speed": "fast"})])
    same(ran, [5])


def test_a_hand_made_tool_gets_the_rewritten_text():
    async def invoke(_, text):
        return ran.append(json.loads(text))

    rewrite(amount=7)
    run(use("pay", amount="5"), tools=[FunctionTool("pay", "", {}, invoke)])
    same((asked, ran), ([("pay", {"amount": "5"})], [{"amount": 7}]))


def test_a_tool_that_another_one_invokes_is_asked_about_under_its_own_name():
    async def invoke(context, text):
        return await pay.on_invoke_tool(context, text)

    deny(matcher="pay")
    result = run(use("proxy", amount="5"), tools=[FunctionTool("proxy", "", {}, invoke)])
    same((asked[1], ran), (("pay", {"amount": 5}), []))
    assert "The call of pay was denied" in result.final_output


def test_an_agent_as_a_tool_has_converted_parameters():
    def prompt_for(options):
        return ran.append(options["params"]) or "hi"

    tools = [admin.as_tool("ask", "", parameters=Ticket, input_builder=prompt_for)]
    run(use("ask", urgency="5"), tools=tools)
    same(asked, [("ask", {"urgency": 5, "speed": "slow"})])
    same(ran, ["validated", asked[0][1]])
    rewrite(urgency="7")
    run(use("ask", urgency="5"), tools=tools)
    same(ran[-1], {"urgency": 7, "speed": "slow"})


def test_a_handoffs_input_is_converted_once_and_can_be_rewritten():
    handoffs = [handoff(admin, on_handoff=lambda _, t: ran.append(t.speed), input_type=Ticket)]
    run(use("transfer_to_admin", urgency=5), handoffs=handoffs)
    same(asked, [("transfer_to_admin", {"urgency": 5, "speed": "slow"})])
    same(ran, ["validated", Speed.SLOW])
    rewrite(speed="fast")
    run(use("transfer_to_admin", urgency=5), handoffs=handoffs)
    same(ran[-1], Speed.FAST)


def test_after_a_denied_handoff_the_same_agent_reads_why():
    deny()
    result = run(use("transfer_to_admin"), handoffs=[handoff(admin, on_handoff=lambda _: 1 / 0)])
    same(result.last_agent.name, "desk")
    same(result.final_output, "Result: The call of transfer_to_admin was denied: no")


async def test_the_agent_that_is_handed_to_has_a_run_of_its_own():
    for event in ("before_agent", "after_agent"):
        hook(event, lambda run: ran.append(f"{run.event_name} {run.agent_name}"))
    desk, prompt = Agent("desk", model="scripted", handoffs=[admin]), use("transfer_to_admin")
    await Runner.run(desk, prompt)
    same(ran, ["before_agent desk", "before_agent admin", "after_agent admin", "after_agent desk"])
    deny("before_agent", matcher="admin")
    with raises(HookDenied):
        await Runner.run(desk, prompt)
    with raises(HookDenied):
        async for _ in Runner.run_streamed(desk, prompt).stream_events():
            pass


class Voice(RealtimeModel):
    """Calls a tool when it is told to, and keeps the results."""

    def __init__(self):
        self.outputs = asyncio.Queue()

    async def call(self, name, **arguments):
        await self.listener.on_event(RealtimeModelToolCallEvent(name, name, json.dumps(arguments)))
        return await asyncio.wait_for(self.outputs.get(), 30)

    def add_listener(self, listener):
        self.listener = listener

    async def send_event(self, event):
        if hasattr(event, "output"):
            self.outputs.put_nowait(event.output)

    def remove_listener(self, listener): ...
    async def connect(self, options): ...
    async def close(self): ...


async def test_a_realtime_runs_tools_and_handoffs_are_guarded():
    targets = [realtime_handoff(RealtimeAgent(name)) for name in ("admin", "boss", "clerk")]
    desk, voice = RealtimeAgent("desk", tools=[pay], handoffs=targets), Voice()
    deny(matcher="transfer_to_admin")
    deny("before_agent", matcher="boss")
    async with await RealtimeRunner(desk, model=voice).run():
        same(await voice.call("pay", amount="5"), "paid")
        same(await voice.call("transfer_to_admin"), "The call of transfer_to_admin was denied: no")
        assert "Denied" in await voice.call("transfer_to_boss")
        same(await voice.call("transfer_to_clerk"), '{"assistant": "clerk"}')
    same(asked[0], ("pay", {"amount": 5}))


def test_a_call_that_the_sdk_answers_by_itself_is_no_alarm():
    @agents.tool_input_guardrail
    def refusing(_):
        return agents.ToolGuardrailFunctionOutput.reject_content("no")

    run(use("pay", amount="many"), tools=[pay])
    run(use("pay", amount=5), tools=[dataclasses.replace(pay, tool_input_guardrails=[refusing])])
    same((asked, ran), ([], []))
    both = f"{use('transfer_to_admin')} {use('transfer_to_clerk')}"
    run(both, handoffs=[admin, Agent("clerk")])
    same(asked, [("transfer_to_admin", {})])


def test_a_call_that_needs_approval_is_asked_about_once_it_has_that():
    desk = Agent("desk", model="scripted", tools=[dataclasses.replace(pay, needs_approval=True)])
    for decision in ("reject", "approve"):
        paused = Runner.run_sync(desk, use("pay", amount="5"))
        getattr(state := paused.to_state(), decision)(paused.interruptions[0])
        Runner.run_sync(desk, state)
    same((asked, ran), ([("pay", {"amount": 5})], [5]))


run_all(globals())
