"""The functions that are tools of the SDK's own server: `MCPServer`, or `FastMCP` in mcp 1."""

import inspect
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

from otelhooks.integrations.agents.mcp.call import IS_VERSION_1, ToolOnServer
from otelhooks.kit import ConvertingToolCall, Overlay, Seam, arguments_of, field, is_proxy, rebound

_PACKAGE = "mcp.server.fastmcp" if IS_VERSION_1 else "mcp.server.mcpserver"


class _ServerFunction(ToolOnServer, ConvertingToolCall):
    def fields(self) -> Mapping[str, Any]:
        tool, given = self.instance, self.arguments["given"]
        fields = self.converted_tool(tool.name, partial(_convert, tool.fn_metadata), given)
        self.replace("tool", Overlay(tool, fn_metadata=_using(self.conversion, tool.fn_metadata)))
        return fields

    def convert_rewrite(self, arguments: dict[str, Any], **options: Any) -> Any:
        metadata = self.instance.fn_metadata
        # A parameter such as `schema`, which would hide a method of the model, is a field's alias.
        names = {about.alias: name for name, about in metadata.arg_model.model_fields.items()}
        return _convert(metadata, {names.get(k, k): v for k, v in arguments.items()}, **options)


class _FunctionWithItsOwnResult(_ServerFunction):
    """Called by a subclass of the server, which will put the result in MCP's format itself."""

    def output_of(self, result: Any) -> Any:
        return super().output_of(result) if isinstance(result, Exception) else result

    def with_output(self, result: Any, output: Any) -> Any:
        return type(result)(output) if isinstance(result, Exception) else output

    def refusal(self, text: str) -> Any:
        return _tool_error()(text)


def _tool_error() -> Any:
    return sys.modules[f"{_PACKAGE}.exceptions"].ToolError


def _convert(metadata: Any, given: dict[str, Any], **options: Any) -> Any:
    parsed = metadata.pre_parse_json(given)
    return metadata.arg_model.model_validate(parsed, **options).model_dump_one_level()


def _using(conversion: Any, metadata: Any) -> Any:
    """An overlay on a function's metadata, which gets the arguments from `conversion`."""
    if not IS_VERSION_1:
        return Overlay(metadata, validate_arguments=conversion)

    async def call(function: Any, is_async: bool, _: Any, injected: Any) -> Any:
        result = function(**conversion() | (injected or {}))
        return await result if is_async else result

    return Overlay(metadata, call_fn_with_arg_validation=call)


async def _run(wrapped: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    arguments = arguments_of(wrapped, args, kwargs)
    kind = _ServerFunction if arguments.get("convert_result") else _FunctionWithItsOwnResult
    run = partial(rebound, wrapped)
    return await kind.serve(_or_its_error, tool, run, tool, arguments["arguments"], arguments)


async def _or_its_error(run: Any, tool: Any, given: Any, arguments: dict[str, Any]) -> Any:
    try:
        return await run(tool)(**arguments)
    except _tool_error() as error:
        return error


def asks_at_its_tools(server: Any) -> bool:
    """Whether each call that `server` handles goes straight to the seam below."""
    if (package := sys.modules.get(_PACKAGE)) is None:
        return False
    usual = package.FastMCP if IS_VERSION_1 else package.MCPServer
    if field(server, "call_tool.__func__") is not usual.call_tool:
        return False
    tools = server._tool_manager.list_tools()
    return all(is_proxy(inspect.getattr_static(kind, "run")) for kind in set(map(type, tools)))


SEAMS = [Seam(f"{_PACKAGE}.tools.base:Tool", "run", _run, guards=True)]
