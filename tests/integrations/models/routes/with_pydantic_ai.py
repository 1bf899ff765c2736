from bodies import CLAUDE_ON_BEDROCK, TITAN, at
from harness import URL, play, route
from pydantic_ai import Agent, Embedder
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.providers.ollama import OllamaProvider


def routes(name, model, can=""):
    agent = Agent(model, name="agent")

    async def send(ask):
        if not ask.stream:
            yield (await agent.run(ask.prompt)).output
            return
        async with agent.run_stream(ask.prompt) as result:
            async for text in result.stream_text(delta=True, debounce_by=None):
                yield text

    route(name, send, str, str, can=can)
    return agent


def embeddings(model):
    embedder = Embedder(model)
    route(f"embeddings {model}", lambda a: embedder.embed_query(a.prompt), data=at("embeddings"))


chat = routes("chat", "openai-chat:scripted", "retry")
route("sync chat", lambda a: chat.run_sync(a.prompt).output, str)
routes("responses", "openai-responses:scripted")
routes("anthropic", "anthropic:scripted", "retry")
routes("gemini", "google:scripted")
routes("bedrock", f"bedrock:{CLAUDE_ON_BEDROCK}")
routes("ollama", OllamaModel("scripted", provider=OllamaProvider(f"{URL}/v1")))
routes("fallback", FallbackModel("anthropic:overloaded", "openai-chat:scripted"), "fallback")
embeddings("openai:scripted")
embeddings("google:scripted")
embeddings(f"bedrock:{TITAN}")
play()
