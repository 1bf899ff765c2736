from functools import partial

from check import check
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.integrations.openai import OpenAILlm, OpenAIResponsesLlm
from google.adk.models import FallbackModel, Gemini
from google.adk.models.anthropic_llm import AnthropicLlm
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.adk.workflow import RetryConfig

MODELS = {
    "anthropic": lambda: AnthropicLlm(model="scripted"),
    "gemini": lambda: Gemini(model="gemini-scripted"),
    "litellm": lambda: LiteLlm("openai/scripted", num_retries=2),
    "openai": lambda: OpenAILlm(model="scripted"),
    "responses": lambda: OpenAIResponsesLlm(model="scripted"),
    "fallback": lambda: FallbackModel(models=[LiteLlm("openai/one"), LiteLlm("openai/other")]),
}


async def ask(make, mode, prompt):
    retry = RetryConfig(max_attempts=2, initial_delay=0)
    async with InMemoryRunner(LlmAgent(name="a", model=make(), retry_config=retry)) as runner:
        await runner.run_debug(prompt, run_config=RunConfig(streaming_mode=mode), quiet=True)


MODES = (StreamingMode.NONE, StreamingMode.SSE)
check({f"{name} {m.name}": partial(ask, make, m) for name, make in MODELS.items() for m in MODES})
