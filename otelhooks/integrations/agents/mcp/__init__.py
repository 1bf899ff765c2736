"""The Model Context Protocol's SDK, as a client and as a server."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import distributions
from typing import Any

from otelhooks.integrations.agents.mcp.call import McpCall
from otelhooks.kit import (
    Integration,
    LibraryHooks,
    Overlay,
    Private,
    Seam,
    Verdict,
    libraries_have_spans,
    rebound,
)

_hooks = LibraryHooks("mcp", built_in=["mcp", "mcp_types"])


class _Sent(McpCall):
    source = "mcp"

    def fields(self) -> Mapping[str, Any]:
        return self.tool(self.arguments["name"], self.arguments.get("arguments") or {})

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.replace("arguments", arguments)

    def as_json(self, result: Any) -> Any:
        return result.model_dump(by_alias=True, exclude_none=True)

    def from_json(self, result: dict[str, Any]) -> Any:
        from mcp.types import CallToolResult

        return CallToolResult.model_validate(result)


class _Served(McpCall):
    """A call that this server handles. It is inside all middleware, so guards see what will run."""

    source = "mcp"

    def fields(self) -> Mapping[str, Any] | None:
        context = self.arguments["request"]
        params = context.params or {}
        name, given = params.get("name"), params.get("arguments") or {}
        is_valid = context.method == "tools/call" and name and isinstance(given, Mapping)
        return self.tool(str(name), given) if is_valid else None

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
    return Verdict("deny", Private(error.message)) if type(error).__name__ == "MCPError" else None


class _ServedByVersion1(_Sent):
    def fields(self) -> Mapping[str, Any]:
        self._params = self.arguments["request"].params
        return self.tool(self._params.name, self._params.arguments or {})

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self._params.arguments = arguments

    def from_json(self, result: dict[str, Any]) -> Any:
        from mcp.types import ServerResult

        return ServerResult(super().from_json(result))


def _handle_request(wrapped: Any, server: Any, args: Any, kwargs: Any) -> Any:
    def guarded(handler: Any, request: Any) -> Any:
        return _ServedByVersion1.awaiting(_serve, server, (handler, request), {})

    handlers = {
        kind: partial(guarded, handler) if kind.__name__ == "CallToolRequest" else handler
        for kind, handler in server.request_handlers.items()
    }
    return rebound(wrapped, Overlay(server, request_handlers=handlers))(*args, **kwargs)


def _serve(handler: Any, request: Any) -> Any:
    return handler(request)


_IS_VERSION_1 = next((d.version for d in distributions(name="mcp")), "").startswith("1.")
_SERVER_1 = [
    Seam("mcp.server.lowlevel.server:Server", "_handle_request", _handle_request, guards=True)
]
_SERVER_2 = [
    Seam("mcp.server.runner:ServerRunner", "_compose_server_middleware", _compose, guards=True),
    Seam("mcp.server.runner", "_apply_middleware", _apply_middleware),
]
INTEGRATION = Integration(
    "mcp",
    packages=["mcp"],
    seams=[
        Seam("mcp.client.session:ClientSession", "call_tool", _Sent.awaiting),
        *(_SERVER_1 if _IS_VERSION_1 else _SERVER_2),
    ],
    versions={"mcp": ">=1.30,<2.4"},
)
