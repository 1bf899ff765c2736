import httpx
from bodies import GEMINI, at
from google import genai
from harness import play, route

RETRY = {"retry_options": {"attempts": 2, "initial_delay": 0.001, "max_delay": 0.001}}


def generate(name, models):
    def send(ask):
        body = ask.gemini()
        config = {"tools": body.get("tools"), **body.get("generationConfig", {})}
        method = models.generate_content_stream if ask.stream else models.generate_content
        return method(model="scripted", contents=body["contents"], config=config)

    route(name, send, *GEMINI, can="tools choices retry")


def routes(way, models):
    generate(way, models)
    route(
        f"{way} embeddings",
        lambda a: models.embed_content(model="scripted", contents=a.prompt),
        data=at("embeddings.0.values"),
    )
    route(
        f"{way} count",
        lambda a: models.count_tokens(model="scripted", contents=a.prompt),
        data=at("total_tokens"),
    )


client = genai.Client(http_options=RETRY)
on_httpx = genai.Client(http_options={**RETRY, "httpx_async_client": httpx.AsyncClient()})
vertex = genai.Client(vertexai=True, api_key="none", http_options=RETRY)
routes("sync", client.models)
routes("aiohttp", client.aio.models)
routes("async httpx", on_httpx.aio.models)
generate("vertex", vertex.models)
play(all_can="gzip")
