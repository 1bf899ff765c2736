from bodies import CLAUDE_ON_BEDROCK, TITAN
from harness import URL, play, route
from langchain_anthropic import AnthropicLLM, ChatAnthropic
from langchain_aws import BedrockEmbeddings, ChatBedrock, ChatBedrockConverse
from langchain_google_genai import (
    ChatGoogleGenerativeAI,
    GoogleGenerativeAI,
    GoogleGenerativeAIEmbeddings,
)
from langchain_ollama import ChatOllama, OllamaEmbeddings, OllamaLLM
from langchain_openai import AzureChatOpenAI, ChatOpenAI, OpenAI, OpenAIEmbeddings

COUNTED = {"stream_options": {"include_usage": True}}


def text(message):
    return message if isinstance(message, str) else message.text


def routes(name, model, can=""):
    def bound(ask):
        return model.bind_tools(ask.tools) if ask.has_tools else model

    def send(ask):
        return (bound(ask).stream if ask.stream else bound(ask).invoke)(ask.said)

    def send_async(ask):
        return (bound(ask).astream if ask.stream else bound(ask).ainvoke)(ask.said)

    route(f"sync {name}", send, text, text, can=can)
    route(f"async {name}", send_async, text, text, can=can)


def embeddings(name, model):
    route(f"sync {name} embeddings", lambda a: model.embed_query(a.prompt), data=str)
    route(f"async {name} embeddings", lambda a: model.aembed_query(a.prompt), data=str)


openai = ChatOpenAI(model="scripted", stream_usage=True)
routes("openai", openai, "tools retry")
routes("responses", ChatOpenAI(model="scripted", use_responses_api=True), "tools")
routes("anthropic", ChatAnthropic(model="scripted"), "tools retry")
routes("gemini", ChatGoogleGenerativeAI(model="scripted"), "tools")
routes("converse", ChatBedrockConverse(model=CLAUDE_ON_BEDROCK), "tools")
routes("bedrock", ChatBedrock(model=CLAUDE_ON_BEDROCK), "tools")
routes("ollama", ChatOllama(model="scripted"), "tools")
routes("openai text", OpenAI(model="scripted", model_kwargs=COUNTED))
routes(
    "azure",
    AzureChatOpenAI(
        model="scripted",
        azure_endpoint=URL,
        base_url=None,
        api_version="2024-10-21",
        stream_usage=True,
    ),
)
routes("anthropic text", AnthropicLLM(model="scripted", base_url=URL))
routes("gemini text", GoogleGenerativeAI(model="scripted"))
routes("ollama text", OllamaLLM(model="scripted"))
routes(
    "fallback",
    ChatAnthropic(model="overloaded", max_retries=0).with_fallbacks([openai]),
    "fallback",
)
once = ChatOpenAI(model="scripted", max_retries=0).with_retry(wait_exponential_jitter=False)
# Each of its attempts is a new call of the model, and so a new question.
route("with_retry", lambda a: once.invoke(a.said), text)
embeddings("openai", OpenAIEmbeddings(model="scripted", check_embedding_ctx_length=False))
embeddings("gemini", GoogleGenerativeAIEmbeddings(model="scripted"))
embeddings("bedrock", BedrockEmbeddings(model_id=TITAN))
embeddings("ollama", OllamaEmbeddings(model="scripted"))
play()
