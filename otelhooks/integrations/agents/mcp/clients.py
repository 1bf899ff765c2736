"""A client's calls. If the server is in this process it asks the guards, since it knows more."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from weakref import WeakKeyDictionary

from otelhooks.integrations.agents.mcp.call import IS_VERSION_1, TypedMcpCall
from otelhooks.kit import Seam, ToolCall, arguments_of, carried_operation, field

_served: WeakKeyDictionary[Any, dict[int, Any]] = WeakKeyDictionary()
"""The queue of each server in this process, and in mcp 1 the caller of each request in it."""
_schemas: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()
"""For each session, the JSON schema of each tool that it has listed."""


class _Sent(TypedMcpCall):
    def fields(self) -> Mapping[str, Any]:
        name, outer = self.arguments["name"], ToolCall.current()
        # A framework that knows the tool's schema has shown its defaults. It is still that call.
        defaults = outer.defaults if outer is not None and outer.data.tool_name == name else {}
        schema = _schemas.get(self.instance, {}).get(name)
        return self.tool(name, self.arguments.get("arguments") or {}, None, schema, defaults)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.replace("arguments", arguments)


def _queue_of(stream: Any) -> Any:
    """What the two ends of a stream in memory share. None for any other stream."""
    state = field(stream, ["_state", "_inner._state"])
    return state if type(state).__name__.endswith("MemoryObjectStreamState") else None


def _callers_on(stream: Any) -> dict[int, Any] | None:
    queue = _queue_of(stream)
    return None if queue is None else _served.get(queue)


def _run_server(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    if (queue := _queue_of(arguments_of(wrapped, args, kwargs).get("read_stream"))) is not None:
        _served[queue] = {}
    return wrapped(*args, **kwargs)


async def _call_tool(wrapped: Any, session: Any, args: Any, kwargs: Any) -> Any:
    sender = field(session, "_dispatcher") or session
    callers = _callers_on(field(sender, "_write_stream"))
    if callers is None and type(sender).__name__ != "DirectDispatcher":
        return await _Sent.awaiting(wrapped, session, args, kwargs)
    request_id = field(session, "_request_id")
    if callers is not None and IS_VERSION_1:
        callers[request_id] = carried_operation()
    try:
        return await wrapped(*args, **kwargs)
    finally:
        (callers or {}).pop(request_id, None)
        # The server has asked the guards, unless it refused the call before it came to the tool.
        ToolCall.never_ran(str(arguments_of(wrapped, args, kwargs).get("name")))


async def _list_tools(wrapped: Any, session: Any, args: Any, kwargs: Any) -> Any:
    """A hand-written loop offers these to its model, and calls them through the client."""
    listed = await wrapped(*args, **kwargs)
    for tool in field(listed, "tools") or ():
        ToolCall.will_ask_about(tool.name)
        _schemas.setdefault(session, {})[tool.name] = field(tool, ["input_schema", "inputSchema"])
    return listed


def inside_its_caller(session: Any, request_id: int) -> AbstractContextManager[None]:
    """Handle a request inside the operation that sent it. mcp 2 carries the context itself."""
    callers = _callers_on(field(session, "_read_stream")) or {}
    entered: AbstractContextManager[None] = callers.get(request_id, nullcontext)()
    return entered


SEAMS = [
    Seam("mcp.client.session:ClientSession", "call_tool", _call_tool, guards=True),
    Seam("mcp.client.session:ClientSession", "list_tools", _list_tools),
    Seam("mcp.server.lowlevel.server:Server", "run", _run_server),
]
