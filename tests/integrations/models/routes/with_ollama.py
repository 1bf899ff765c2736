import ollama
from bodies import OLLAMA, at
from harness import play, route


def routes(way, client):
    route(f"{way} chat", lambda a: client.chat(**a.ollama()), *OLLAMA, can="tools")
    route(
        f"{way} generate", lambda a: client.generate("scripted", a.prompt, stream=a.stream), *OLLAMA
    )
    route(f"{way} embed", lambda a: client.embed("scripted", a.prompt), data=at("embeddings"))
    route(
        f"{way} embeddings", lambda a: client.embeddings("scripted", a.prompt), data=at("embedding")
    )


routes("sync", ollama.Client())
routes("async", ollama.AsyncClient())
play(all_can="gzip")
