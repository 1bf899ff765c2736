import asyncio
import contextlib

from cases import Order, Speed, asked, censor, deny, hook, raises, ran, rewrite, run_all, same, use
from google.adk.agents import BaseAgent, LiveRequestQueue, LlmAgent
from google.adk.code_executors import BaseCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionResult
from google.adk.events import Event
from google.adk.models import BaseLlm, LlmResponse
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool, ToolContext
from google.adk.workflow import FunctionNode
from google.genai import types

import otelhooks

MODEL = LiteLlm("openai/scripted")


def pay(order: Order, tool_context: ToolContext, dry_run: bool = True) -> str:
    return ran.append((order.amount, order.speed, bool(tool_context.function_call_id))) or "paid"


async def answer(prompt, model=MODEL, **options):
    async with InMemoryRunner(LlmAgent(name="payer", model=model, **options)) as runner:
        return str([event.content for event in await runner.run_debug(prompt, quiet=True)])


async def test_a_rewrite_uses_real_names_and_keeps_the_context():
    rewrite(order={"amount": 7, "speed": "fast"})
    await answer(use("pay", order={"amountCents": "5"}), tools=[pay])
    same(asked, [("pay", {"order": {"amount": 5, "speed": "slow"}, "dry_run": True})])
    same(ran, [(7, Speed.FAST, True)])


async def test_a_rewrite_that_drops_a_required_argument_runs_nothing():
    hook("before_tool", lambda call: call.tool_input.clear())
    assert "order is missing" in await answer(use("pay", order={}), tools=[pay])
    same(ran, [])


async def test_a_generator_function_and_a_node_are_asked_about_once():
    async def count(up_to: int, step: int = 1):
        yield ran.append(up_to) or "counted"

    def close(account: int, for_good: bool = True) -> str:
        return ran.append(account) or "closed"

    node = FunctionNode(func=close, parameter_binding="node_input")
    hook("before_tool", lambda call: call.tool_input.update(account="2"), matcher="close")
    await answer(use("count", up_to=3.0), tools=[count])
    await answer(use("close", account="1"), tools=[node])
    same(asked, [("count", {"up_to": 3, "step": 1}), ("close", {"account": 1, "for_good": True})])
    same(ran, [3, 2])


async def test_a_denied_transfer_leaves_the_agent_in_charge():
    deny(matcher="transfer_to_agent")
    other = LlmAgent(name="other", model=MODEL, before_agent_callback=lambda **_: ran.append(1))
    said = await answer(use("transfer_to_agent", agent_name="other"), sub_agents=[other])
    same(("was denied: no" in said, ran), (True, []))


async def test_a_call_that_adk_answers_itself_raises_no_alarm():
    refuse = {"before_tool_callback": lambda **_: {"error": "not now"}}
    assert "not now" in await answer(use("pay", order={}), tools=[pay], **refuse)
    assert "mandatory" in await answer(use("pay"), tools=[pay])
    same((asked, ran), ([], []))


async def test_guards_are_asked_once_a_person_has_confirmed():
    for is_confirmed in (False, True):
        tools = [FunctionTool(pay, require_confirmation=True)]
        async with InMemoryRunner(LlmAgent(name="payer", model=MODEL, tools=tools)) as runner:
            where = {"user_id": "user", "session_id": "session"}
            events = await runner.run_debug(use("pay", order={}), **where, quiet=True)
            calls = [call for event in events for call in event.get_function_calls()]
            asking = next(call for call in calls if call.name != "pay")
            reply = {"id": asking.id, "name": asking.name, "response": {"confirmed": is_confirmed}}
            message = types.Content(role="user", parts=[types.Part(function_response=reply)])
            async for _ in runner.run_async(**where, new_message=message):
                pass
        same((len(asked), len(ran)), (is_confirmed, is_confirmed))


class Coder(BaseLlm):
    async def generate_content_async(self, request, stream=False):
        has_run = len(request.contents) > 1
        text = str(request.contents[-1]).replace("`", "") if has_run else "```python\nprint(1)\n```"
        content = types.Content(role="model", parts=[types.Part(text=text)])
        yield LlmResponse(content=content)


class Executor(BaseCodeExecutor):
    def execute_code(self, invocation_context, code_execution_input):
        return ran.append(code_execution_input.code) or CodeExecutionResult(stdout="SECRET")


async def test_code_is_a_tool_whose_guards_run_on_the_callers_loop():
    async def guard(call):
        ran.append(asyncio.get_running_loop())
        call.tool_input["code"] = "pass"

    hook("before_tool", guard)
    censor()
    said = await answer("go", Coder(model="own"), code_executor=Executor())
    same(asked, [("execute_code", {"code": "print(1)"})])
    same((ran, "SECRET" in said), ([asyncio.get_running_loop(), "pass"], False))


async def test_denied_code_does_not_run():
    deny()
    said = await answer("go", Coder(model="own"), code_executor=Executor())
    same(("was denied: no" in said, ran), (True, []))


class Voice(BaseAgent):
    async def _run_live_impl(self, context):
        ran.append("run")
        yield Event(author=self.name, turn_complete=True)


class LiveModel(Coder):
    @contextlib.asynccontextmanager
    async def connect(self, llm_request):
        yield ran.append("connection")


async def go_live(agent):
    runner = InMemoryRunner(agent, app_name="app")
    session = await runner.session_service.create_session(app_name="app", user_id="user")
    where = {"user_id": "user", "session_id": session.id}
    return [each async for each in runner.run_live(**where, live_request_queue=LiveRequestQueue())]


async def test_a_live_run_and_its_connection_can_be_denied():
    await go_live(Voice(name="voice"))
    deny("before_agent", matcher="voice")
    deny("before_llm")
    for agent in (Voice(name="voice"), LlmAgent(name="talker", model=LiveModel(model="own"))):
        with raises(otelhooks.HookDenied):
            await go_live(agent)
    same(ran, ["run"])


run_all(globals())
