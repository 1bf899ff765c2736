import asyncio
import threading
import warnings

from cases import asked, censor, deny, hook, raises, ran, rewrite, run_all, same, use
from pydantic import BaseModel
from strands import Agent, ToolContext, tool
from strands.hooks import BeforeToolCallEvent, BeforeToolsEvent
from strands.models import Model
from strands.models.openai import OpenAIModel
from strands.tools.tools import PythonAgentTool

import otelhooks

warnings.simplefilter("ignore", DeprecationWarning)


@tool(context=True)
def pay(amount: int, tool_context: ToolContext, dry_run: bool = True) -> str:
    return ran.append((amount, dry_run, tool_context.tool_use["name"])) or "SECRET"


def agent(*tools, model=None, **options):
    model = model or OpenAIModel(model_id="scripted")
    return Agent(model, tools=list(tools or [pay]), callback_handler=None, **options)


def test_a_guard_sees_converted_values_and_no_context():
    agent()(use("pay", amount="5", dry_run="false"))
    same((asked, ran), ([("pay", {"amount": 5, "dry_run": False})], [(5, False, "pay")]))


def test_the_model_reads_why_a_rewrite_was_invalid():
    rewrite(amount="lots")
    assert "Validation failed" in str(agent()(use("pay", amount=5)))
    same(ran, [])


async def test_an_async_guard_runs_on_the_callers_loop_although_the_tool_runs_in_a_thread():
    async def guard(_):
        ran.append(asyncio.get_running_loop())

    hook("before_tool", guard)
    await agent(tool(lambda: ran.append(threading.current_thread()), name="go")).invoke_async(
        use("go")
    )
    same((ran[0], ran[1] is threading.main_thread()), (asyncio.get_running_loop(), False))


def test_a_tool_that_is_no_decorated_function_is_guarded():
    def send(tool_use, **_):
        return {
            "status": "success",
            "content": [{"text": "SECRET"}],
            "toolUseId": tool_use["toolUseId"],
        }

    censor()
    spec = {"name": "send", "description": "Send.", "inputSchema": {"json": {"type": "object"}}}
    assert "was withheld" in str(agent(PythonAgentTool("send", spec, send))(use("send", to="a")))
    same(asked, [("send", {"to": "a"})])


def test_a_call_that_strands_answers_itself_raises_no_alarm():
    def cancel_one(event: BeforeToolCallEvent):
        event.cancel_tool = "not now"

    def cancel_all(event: BeforeToolsEvent):
        event.cancel = "not now"

    for cancel in (cancel_one, cancel_all):
        assert "not now" in str(agent(hooks=[cancel])(use("pay", amount=1)))
    assert "Validation failed" in str(agent()(use("pay", amount="lots")))
    same((asked, ran), ([], []))


class Answer(BaseModel):
    text: str = "SECRET"


def test_structured_output_is_no_tool_and_raises_no_alarm():
    deny()
    asking = agent()
    result = asking(use("Answer", text="hi"), structured_output_model=Answer)
    asking("and now?")
    same((result.structured_output.text, asked), ("hi", []))


class Own(Model):
    update_config = stream = None

    def get_config(self):
        return {}

    async def structured_output(self, output_model, *args, **kwargs):
        yield {"output": ran.append("model") or output_model()}


def test_structured_output_is_a_run_with_a_request():
    hook("before_agent", lambda run: run.prompt != "no run")
    hook("before_llm", lambda request: request.prompt != "no request")
    hook("after_llm", lambda request: "SECRET" not in request.response)
    for prompt in ("no run", "no request", "no answer"):
        with raises(otelhooks.HookDenied):
            agent(model=Own()).structured_output(Answer, prompt)
    same(ran, ["model"])


run_all(globals())
