from check import sent_in
from fastmcp import Client, FastMCP


async def run(function, prompt):
    async with Client(FastMCP("actor", tools=[function])) as client:
        await client.call_tool("act", sent_in(prompt))
