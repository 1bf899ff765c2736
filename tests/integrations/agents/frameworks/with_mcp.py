"""A loop written by hand, whose tools are on a server: in this process, or in a child."""

import json
import os
import sys
from contextlib import asynccontextmanager

import mcp
from openai import AsyncOpenAI

from otelhooks.testing.scenario import dawdle, forecast


async def slow_hook(context, go_on):
    dawdle(city_of(context))
    return await go_on(context)


async def deny_hook(context, go_on):
    if city_of(context) == "Atlantis":
        raise mcp.MCPError(-32602, "no such city")
    return await go_on(context)


async def quick_hook(context, go_on):
    return await go_on(context)


def city_of(context):
    return context.params["arguments"]["city"] if context.method == "tools/call" else None


def weather(city: str) -> str:
    return forecast(city)


if hasattr(mcp, "Client"):
    from mcp.server.mcpserver import MCPServer

    server, connect = MCPServer("local", middleware=[quick_hook, slow_hook, deny_hook]), mcp.Client
else:
    from mcp.server.fastmcp import FastMCP
    from mcp.shared.memory import create_connected_server_and_client_session as connect

    server = FastMCP("local", log_level="WARNING")
server.add_tool(weather)


@asynccontextmanager
async def guarded_child():
    command = ["-m", "otelhooks", "run", "--hooks", "policy", __file__]
    child = mcp.StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
    async with mcp.stdio_client(child) as streams, mcp.ClientSession(*streams) as session:
        await session.initialize()
        yield session


async def loop(prompt, connection):
    messages = [{"role": "user", "content": prompt}]
    async with connection as session, AsyncOpenAI() as client:
        listed = (await session.list_tools()).tools
        tools = [{"type": "function", "function": {"name": tool.name}} for tool in listed]
        while True:
            asked = client.chat.completions.create(model="scripted", messages=messages, tools=tools)
            said = (await asked).choices[0].message
            if not said.tool_calls:
                return said.content
            messages.append(said.model_dump(exclude_none=True))
            for call in said.tool_calls:
                try:
                    result = await session.call_tool("weather", json.loads(call.function.arguments))
                    text = result.content[0].text
                except Exception as error:
                    text = str(error)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": text})


def run_async(prompt):
    return loop(prompt, connect(server))


def in_a_child(prompt):
    return loop(prompt, guarded_child())


if __name__ == "__main__":
    server.run()
