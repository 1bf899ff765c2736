from check import sent_in
from mcp.server.fastmcp import FastMCP
from mcp.shared.memory import create_connected_server_and_client_session as connect

LACKS = ("alias",)


async def run(function, prompt):
    server = FastMCP("actor", log_level="CRITICAL")
    server.add_tool(function)
    async with connect(server) as client:
        await client.call_tool("act", sent_in(prompt))
