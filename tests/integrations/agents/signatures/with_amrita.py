import os

from amrita_core import create_agent, minimal_init
from amrita_core.tools.manager import ToolsManager, simple_tool
from amrita_sense.logging import logger

LACKS = ("alias", "enum", "date", "validated", "model")

logger.remove()


async def run(function, prompt):
    await minimal_init()
    ToolsManager().remove_tool("act")
    simple_tool(function)
    agent = create_agent(os.environ["OPENAI_BASE_URL"], "none", "scripted")
    async with agent.get_chatobject(prompt).begin() as chat:
        await chat.full_response()
