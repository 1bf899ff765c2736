import anthropic
from bodies import CLAUDE_ON_BEDROCK, MESSAGES, at
from harness import play, route

VERTEX = {"region": "us-east5", "project_id": "project", "access_token": "none"}
client, async_client = anthropic.Anthropic(), anthropic.AsyncAnthropic()


def create(name, messages, model="scripted"):
    route(name, lambda a: messages.create(**a.messages(model)), *MESSAGES, can="tools retry")


def count(name, messages):
    route(
        name,
        lambda a: messages.count_tokens(model="scripted", messages=a.said),
        data=at("input_tokens"),
    )


def helped(ask):
    with client.messages.stream(**ask._replace(stream=False).messages()) as stream:
        yield from stream


async def helped_async(ask):
    async with async_client.messages.stream(**ask._replace(stream=False).messages()) as stream:
        async for event in stream:
            yield event


vertex = anthropic.AnthropicVertex(**VERTEX)
create("sync", client.messages)
create("async", async_client.messages)
create("beta", client.beta.messages)
create("sync bedrock", anthropic.AnthropicBedrock().messages, CLAUDE_ON_BEDROCK)
create("async bedrock", anthropic.AsyncAnthropicBedrock().messages, CLAUDE_ON_BEDROCK)
create("sync vertex", vertex.messages)
create("async vertex", anthropic.AsyncAnthropicVertex(**VERTEX).messages)
count("sync count", client.messages)
count("async count", async_client.messages)
count("vertex count", vertex.messages)
route(
    "raw response",
    lambda a: client.messages.with_raw_response.create(**a.messages()).parse(),
    *MESSAGES,
)
route("sync stream helper", helped, piece=MESSAGES[1], can="tools")
route("async stream helper", helped_async, piece=MESSAGES[1], can="tools")
play(all_can="gzip")
