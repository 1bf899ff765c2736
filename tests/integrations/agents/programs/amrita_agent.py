import os

from amrita_core import create_agent, minimal_init
from amrita_core.tools.manager import simple_tool
from amrita_sense.logging import logger

logger.remove()


@simple_tool
def add(a: int, b: int) -> str:
    """Add."""
    print(f"add ran with {a} {b}\n", end="")  # One write: tools may run side by side.
    return f"private {a + b}"


async def ask(prompt, workflow=None, **options):
    await minimal_init()
    agent = create_agent(os.environ["OPENAI_BASE_URL"], "none", "scripted", **options)
    async with agent.get_chatobject(prompt, workflow=workflow).begin() as chat:
        return await chat.full_response()


ADD = 'private: use add {"a": 1, "b": 2}'
