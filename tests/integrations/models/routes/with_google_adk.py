from uuid import uuid4

from bodies import at
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.models import FallbackModel, Gemini
from google.adk.models.anthropic_llm import AnthropicLlm
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.genai import types
from harness import play, route

text = at("content.parts.0.text")


def routes(name, model, can="", method="run_async"):
    runner = InMemoryRunner(LlmAgent(name="agent", model=model))
    runner.auto_create_session = True

    def send(ask):
        config = RunConfig(streaming_mode=StreamingMode.SSE if ask.stream else StreamingMode.NONE)
        options = {"new_message": types.UserContent(ask.prompt), "run_config": config}
        return getattr(runner, method)(user_id="user", session_id=uuid4().hex, **options)

    route(name, send, text, lambda event: event.partial and text(event), can=can)


gemini = Gemini(model="gemini-2.5-flash")
routes("gemini", gemini)
routes("anthropic", AnthropicLlm(model="scripted"), "retry")
routes("litellm", LiteLlm("openai/scripted"))
routes("sync litellm", LiteLlm("anthropic/scripted"), method="run")
routes("fallback", FallbackModel(models=[Gemini(model="gemini-overloaded"), gemini]), "fallback")
play()
