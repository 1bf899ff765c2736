from check import sent_in
from mcp import Client
from mcp.server import MCPServer

LACKS = ("alias",)


async def run(function, prompt):
    server = MCPServer("actor", log_level="CRITICAL")
    server.add_tool(function)
    async with Client(server) as client:
        await client.call_tool("act", sent_in(prompt))
