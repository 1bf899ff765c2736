from selectools import Agent, AgentConfig, tool
from selectools.providers.openai_provider import OpenAIProvider


@tool(description="Add")
def add(a: int, b: int) -> str:
    print("add ran")
    return f"private {a + b}"


@tool(description="Fail")
def crash(why: str) -> str:
    raise ValueError(why)


def make(*observers):
    config = AgentConfig(name="helper", model="gpt-4o", observers=list(observers))
    config.max_retries = 0
    return Agent(tools=[add, crash], provider=OpenAIProvider(), config=config)


async def last(stream):
    return [item async for item in stream][-1]


BOTH = 'use add {"a": 1, "b": 2} use crash {"why": "private"}'
