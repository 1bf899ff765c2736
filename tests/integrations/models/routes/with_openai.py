import openai
from bodies import CHAT, RESPONSES, TEXT, at
from harness import URL, play, route

client, async_client = openai.OpenAI(), openai.AsyncOpenAI()


def routes(way, client):
    chat, responses = client.chat.completions, client.responses
    route(f"{way} chat", lambda a: chat.create(**a.chat()), *CHAT, can="tools choices retry")
    route(
        f"{way} text", lambda a: client.completions.create(**a.text()), *TEXT, can="choices retry"
    )
    route(
        f"{way} responses",
        lambda a: responses.create(**a.responses()),
        *RESPONSES,
        can="tools retry",
    )
    route(f"{way} compact", lambda a: responses.compact(**a.responses()), data=at("output.-1.type"))
    route(
        f"{way} count",
        lambda a: responses.input_tokens.count(**a.responses()),
        data=at("input_tokens"),
    )
    route(
        f"{way} embeddings",
        lambda a: client.embeddings.create(model="scripted", input=a.prompt),
        data=at("data.0.embedding"),
        can="retry",
    )


def raw(ask):
    return client.chat.completions.with_raw_response.create(**ask.chat()).parse()


def read_later(ask):
    with client.chat.completions.with_streaming_response.create(**ask.chat()) as response:
        yield from response.parse() if ask.stream else [response.parse()]


def helped(ask):
    with client.responses.stream(**ask._replace(stream=False).responses()) as stream:
        yield from stream


def in_background(ask):
    queued = client.responses.create(**ask._replace(stream=False).responses(), background=True)
    return client.responses.retrieve(queued.id, stream=ask.stream)


routes("sync", client)
routes("async", async_client)
azure = openai.AzureOpenAI(azure_endpoint=URL, api_key="none", api_version="2024-10-21")
route("azure", lambda a: azure.chat.completions.create(**a.chat()), *CHAT)
route("raw response", raw, *CHAT)
route("streaming response", read_later, *CHAT)
route("stream helper", helped, piece=RESPONSES[1], can="tools")
route("background", in_background, *RESPONSES, can="tools")
route(
    "plain input", lambda a: client.responses.create(model="scripted", input=a.prompt), RESPONSES[0]
)
play(all_can="gzip")
