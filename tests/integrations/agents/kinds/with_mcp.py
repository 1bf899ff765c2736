"""Runs with mcp 1 and with mcp 2."""

import asyncio
import os
import sys
import threading

import mcp
from cases import asked, censor, hook, ran, rewrite, run_all, same
from mcp.types import CallToolResult

import otelhooks

if hasattr(mcp, "Client"):
    from mcp.server import MCPServer
    from mcp.server.mcpserver import Context
    from mcp.server.mcpserver.exceptions import ToolError

    connections = [mcp.Client, lambda server: mcp.Client(server, mode="legacy")]
else:
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as MCPServer
    from mcp.server.fastmcp.exceptions import ToolError
    from mcp.shared.memory import create_connected_server_and_client_session

    connections = [create_connected_server_and_client_session]


def remove(path: str, context: Context, schema: int = 1, recursive: bool = True) -> str:
    return ran.append((schema, recursive, isinstance(context, Context))) or "removed"


async def call(function, connect=connections[0], kind=MCPServer, **arguments):
    server = kind("files", log_level="CRITICAL")
    server.add_tool(function)
    async with connect(server) as client:
        with otelhooks.operation("agent", agent_name="caller"):
            result = await client.call_tool(function.__name__, arguments)
    return result.model_dump(by_alias=True)


async def test_a_client_and_its_server_make_one_call_in_the_callers_run():
    hook("before_tool", lambda call: ran.append(call.agent_name))
    for connect in connections:
        await call(remove, connect, path="p", recursive="false")
    same(asked, [("remove", {"path": "p", "schema": 1, "recursive": False})] * len(connections))
    same(ran, ["caller", (1, False, True)] * len(connections))


async def test_a_rewrite_is_converted():
    rewrite(schema="2")
    await call(remove, path="p")
    same(ran, [(2, True, True)])


async def test_an_async_guard_runs_on_the_servers_loop():
    async def guard(_):
        ran.append((asyncio.get_running_loop(), threading.current_thread()))

    hook("before_tool", guard)
    await call(remove, path="p")
    same(ran[0], (asyncio.get_running_loop(), threading.main_thread()))


async def test_a_server_that_handles_calls_in_its_own_way_is_guarded():
    class Own(MCPServer):
        async def call_tool(self, *args):
            return ran.append("own") or CallToolResult(content=[])

    hook("before_tool", lambda _: False)
    same(((await call(remove, kind=Own, path="p"))["isError"], ran), (True, []))


async def test_a_server_that_formats_results_itself_is_asked_about_converted_values():
    class Own(MCPServer):
        async def call_tool(self, name, arguments, *_):
            return await self._tool_manager.call_tool(name, arguments, Context())

    hook("before_tool", lambda call: bool(call.tool_input["recursive"]))
    result = await call(remove, kind=Own, path="p", recursive="false")
    same(("was denied" in result["content"][0]["text"], ran), (True, []))


def read() -> CallToolResult:
    parts = [{"type": "text", "text": "SECRET"}]
    return CallToolResult.model_validate({"content": parts, "structuredContent": {"lines": 1}})


def fail() -> str:
    raise ToolError("SECRET")


async def test_after_guards_see_a_results_text_and_an_errors():
    censor()
    for function in (read, fail):
        assert "was withheld" in (await call(function))["content"][0]["text"]


async def test_either_half_of_a_result_can_be_changed():
    hook("after_tool", lambda call: call.tool_output.update(content="fog"))
    result = await call(read)
    same((result["content"][0]["text"], result["structuredContent"]), ("fog", {"lines": 1}))


async def test_text_that_only_repeats_the_data_is_not_shown_twice():
    def listing() -> list[int]:
        return [1, 2]

    def sizes() -> dict[str, int]:
        return {"a": 1}

    hook("after_tool", lambda call: ran.append(call.tool_output))
    await call(listing)
    await call(sizes)
    same(ran, [[1, 2], {"a": 1}])


def purge(dry_run: bool = True, days: int = 7) -> str:
    return "listed" if dry_run else "purged"


async def test_a_call_to_another_process_is_converted_by_the_listed_schema():
    hook("before_tool", lambda call: bool(call.tool_input["dry_run"]))
    child = mcp.StdioServerParameters(
        command=sys.executable, args=[__file__, "serve"], env=dict(os.environ)
    )
    async with mcp.stdio_client(child) as streams, mcp.ClientSession(*streams) as session:
        await session.initialize()
        await session.list_tools()
        results = [await session.call_tool("purge", {"dry_run": it}) for it in ("false", "true")]
    denied, allowed = (result.content[0].text for result in results)
    same(("was denied" in denied, allowed), (True, "listed"))
    same(asked, [("purge", {"dry_run": it, "days": 7}) for it in (False, True)])


if sys.argv[1:] == ["serve"]:
    served = MCPServer("files", log_level="CRITICAL")
    served.add_tool(purge)
    served.run()
else:
    run_all(globals())
