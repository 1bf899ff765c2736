import os
from functools import partial

from check import check
from strands import Agent
from strands.models.anthropic import AnthropicModel
from strands.models.bedrock import BedrockModel
from strands.models.gemini import GeminiModel
from strands.models.litellm import LiteLLMModel
from strands.models.ollama import OllamaModel
from strands.models.openai import OpenAIModel
from strands.models.openai_responses import OpenAIResponsesModel
from strands.models.routing import ModelRouter

MODELS = {
    "anthropic": lambda: AnthropicModel(model_id="scripted", max_tokens=9),
    "bedrock": lambda: BedrockModel(model_id="scripted"),
    "bedrock whole": lambda: BedrockModel(model_id="scripted", streaming=False),
    "gemini": lambda: GeminiModel(model_id="scripted"),
    "litellm": lambda: LiteLLMModel(model_id="openai/scripted"),
    "ollama": lambda: OllamaModel(os.environ["OLLAMA_HOST"], model_id="scripted"),
    "openai": lambda: OpenAIModel(model_id="scripted"),
    "responses": lambda: OpenAIResponsesModel(model_id="scripted"),
    "fallback": lambda: ModelRouter([OpenAIModel(model_id=name) for name in ("one", "other")]),
}


def ask(make, prompt):
    return Agent(make(), callback_handler=None)(prompt)


check({name: partial(ask, make) for name, make in MODELS.items()})
