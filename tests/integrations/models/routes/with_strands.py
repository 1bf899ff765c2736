import anthropic
import openai
from bodies import CLAUDE_ON_BEDROCK, at
from google import genai
from harness import URL, play, route
from strands import Agent
from strands.models.anthropic import AnthropicModel
from strands.models.bedrock import BedrockModel
from strands.models.gemini import GeminiModel
from strands.models.litellm import LiteLLMModel
from strands.models.ollama import OllamaModel
from strands.models.openai import OpenAIModel
from strands.models.openai_responses import OpenAIResponsesModel


def agent(model):
    return Agent(model, callback_handler=None)


def text(result):
    return at("message.content.0.text")(result)


def routes(name, model, can=""):
    """Its models stream, whether the caller does or not, so one route is enough for each."""
    route(name, lambda a: agent(model).stream_async(a.prompt), piece=at("data"), can=can)


client = openai.AsyncOpenAI()
bedrock = BedrockModel(model_id=CLAUDE_ON_BEDROCK)
whole = BedrockModel(model_id=CLAUDE_ON_BEDROCK, streaming=False)
routes("chat", OpenAIModel(client, model_id="scripted"), "retry")
routes("responses", OpenAIResponsesModel(client=client, model_id="scripted"))
routes(
    "anthropic",
    AnthropicModel(client=anthropic.AsyncAnthropic(), model_id="scripted", max_tokens=50),
    "retry",
)
routes("gemini", GeminiModel(client=genai.Client(), model_id="scripted"))
routes("bedrock", bedrock)
routes("ollama", OllamaModel(URL, model_id="scripted"))
routes("litellm", LiteLLMModel(model_id="anthropic/scripted"))
route("sync bedrock", lambda a: agent(bedrock)(a.prompt), text)
route("async bedrock, sent whole", lambda a: agent(whole).invoke_async(a.prompt), text)
play()
