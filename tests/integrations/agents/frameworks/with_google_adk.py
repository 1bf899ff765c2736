from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.models.lite_llm import LiteLlm
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.genai import types

from otelhooks.testing.scenario import SCOUTS_TASK, dawdle, forecast


def weather(city: str) -> str:
    """The weather."""
    return forecast(city)


async def ask_scout(topic: str) -> str:
    """Ask another agent."""
    return await run_async(SCOUTS_TASK, name="scout")


def slow_hook(tool, args, tool_context):
    dawdle(args.get("city"))


async def deny_hook(self, *, tool, tool_args, tool_context):
    return {"error": "no such city"} if tool_args.get("city") == "Atlantis" else None


class Denier(BasePlugin):
    before_tool_callback = deny_hook


def runner(name="forecaster", model=None):
    options = {"tools": [weather, ask_scout], "before_tool_callback": slow_hook}
    agent = LlmAgent(name=name, model=model or LiteLlm("openai/scripted"), **options)
    runner = InMemoryRunner(app=App(name="app", root_agent=agent, plugins=[Denier("denier")]))
    runner.auto_create_session = True
    return runner


def asking(prompt):
    message = types.Content(role="user", parts=[types.Part(text=prompt)])
    return {"user_id": "user", "session_id": "session", "new_message": message}


def run(prompt):
    *_, last = runner().run(**asking(prompt))
    return last.content.parts[0].text


async def run_async(prompt, config=None, **options):
    events = runner(**options).run_async(**asking(prompt), run_config=config)
    return [event async for event in events][-1].content.parts[0].text


def run_streamed(prompt):
    return run_async(prompt, RunConfig(streaming_mode=StreamingMode.SSE))


class OwnModel(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        usage = {"prompt_token_count": 7, "candidates_token_count": 3}
        yield LlmResponse(content=types.ModelContent("Hello"), usage_metadata=usage)


def own_model(prompt):
    return run_async(prompt, name="own", model=OwnModel(model="own"))
