"""A server's requests. Guards are asked here if the handler gets the arguments as they came."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from otelhooks.integrations.agents.mcp import clients, fastmcp, functions
from otelhooks.integrations.agents.mcp.call import IS_VERSION_1, McpCall, TypedMcpCall
from otelhooks.kit import (
    Overlay,
    Seam,
    Subscribers,
    Verdict,
    contained,
    field,
    libraries_have_spans,
    rebound,
)

_hooks = Subscribers("mcp", built_in=["mcp", "mcp_types"])


@contained
def converts_arguments(server: Any) -> bool:
    """Whether a low-level server is part of one whose tools have their own seam."""
    if IS_VERSION_1:
        handler = next((h for k, h in server.request_handlers.items() if _is_a_call(k)), None)
        inner = inspect.isfunction(handler) and inspect.getclosurevars(handler).nonlocals
        return functions.asks_at_its_tools(field(inner or {}, "func.__self__"))
    owner = field(server.get_request_handler("tools/call"), "handler.__self__")
    return functions.asks_at_its_tools(owner) or fastmcp.asks_at_its_tools(owner)


class _Served(McpCall):
    """A call that this server handles. It is inside all middleware, so guards see what will run."""

    source = "mcp"

    def fields(self) -> Mapping[str, Any] | None:
        context = self.arguments["request"]
        params = context.params or {}
        name, given = params.get("name"), params.get("arguments") or {}
        is_valid = context.method == "tools/call" and name and isinstance(given, Mapping)
        if not is_valid or converts_arguments(self.instance.server):
            return None
        return self.tool(str(name), given)

    def has_span(self) -> bool:
        return not libraries_have_spans()

    def pass_on(self, arguments: dict[str, Any]) -> None:
        context = self.arguments["request"]
        self.replace("request", replace(context, params={**context.params, "arguments": arguments}))

    def from_json(self, result: dict[str, Any]) -> Any:
        context = self.arguments["request"]
        typed = {"resultType": "complete", **result}
        return self.instance._serialize(context.method, context.protocol_version, typed)


def _compose(wrapped: Any, runner: Any, args: Any, kwargs: Any) -> Any:
    return wrapped(lambda context: _Served.awaiting(_serve, runner, (*args, context), {}))


def _apply_middleware(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    middleware, call_next, context = args
    return wrapped(_hooks.timed(context.method, middleware, _judge, inner=1), call_next, context)


def _judge(_: Any, error: Any) -> Verdict | None:
    return Verdict("deny", error.message) if type(error).__name__ == "MCPError" else None


class _ServedByVersion1(TypedMcpCall):
    def fields(self) -> Mapping[str, Any] | None:
        if converts_arguments(self.instance):
            return None
        self._params = self.arguments["request"].params
        return self.tool(self._params.name, self._params.arguments or {})

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self._params.arguments = arguments

    def from_json(self, result: dict[str, Any]) -> Any:
        from mcp.types import ServerResult

        return ServerResult(super().from_json(result))


async def _handle_request(wrapped: Any, server: Any, args: Any, kwargs: Any) -> Any:
    def guarded(handler: Any, request: Any) -> Any:
        return _ServedByVersion1.awaiting(_serve, server, (handler, request), {})

    handlers = {
        kind: partial(guarded, handler) if _is_a_call(kind) else handler
        for kind, handler in server.request_handlers.items()
    }
    message, _, session, *_ = args
    with clients.inside_its_caller(session, message.request_id):
        return await rebound(wrapped, Overlay(server, request_handlers=handlers))(*args, **kwargs)


def _is_a_call(kind: type) -> bool:
    return kind.__name__ == "CallToolRequest"


def _serve(handler: Any, request: Any) -> Any:
    return handler(request)


_SERVER_1 = [
    Seam("mcp.server.lowlevel.server:Server", "_handle_request", _handle_request, guards=True)
]
_SERVER_2 = [
    Seam("mcp.server.runner:ServerRunner", "_compose_server_middleware", _compose, guards=True),
    Seam("mcp.server.runner", "_apply_middleware", _apply_middleware),
    *fastmcp.SEAMS,
]
SEAMS = [*(_SERVER_1 if IS_VERSION_1 else _SERVER_2), *functions.SEAMS]
