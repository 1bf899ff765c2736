"""The tools of a server made with the `fastmcp` package, however a client reaches them."""

import inspect
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from otelhooks.integrations.agents.mcp.call import ToolOnServer
from otelhooks.kit import (
    ConvertingToolCall,
    Failed,
    Overlay,
    Seam,
    ValidatedFunction,
    arguments_of,
    contained,
    field,
    holding,
    in_subclasses,
    is_proxy,
    let_through,
    rebound,
    text_of,
)

_listed_as: ContextVar[Mapping[str, str]] = ContextVar("otelhooks.fastmcp.listed_as")
"""For a tool that was renamed or mounted, the name by which clients know it."""


class _FastMcpTool(ToolOnServer):
    def fields(self) -> Mapping[str, Any]:
        tool = self.instance
        return self.tool(_name_of(tool), self.arguments["given"], schema=tool.parameters)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.replace("given", arguments)

    def as_json(self, result: Any) -> Any:
        if isinstance(result, Exception):
            return super().as_json(result)
        if hasattr(result, "input_required"):
            return {"resultType": "input_required"}
        answer = super().as_json((result.content, result.structured_content))
        return {**answer, "isError": result.is_error, "_meta": result.meta}

    def from_json(self, result: dict[str, Any]) -> Any:
        from fastmcp.tools import ToolResult

        return ToolResult.from_mcp_result(super().from_json(result))

    def with_output(self, result: Any, output: Any) -> Any:
        from fastmcp.exceptions import FastMCPError

        changed = super().with_output(result, output)
        may_be_masked = isinstance(result, Exception) and not isinstance(result, FastMCPError)
        return Failed(text_of(changed.content)) if may_be_masked else changed


class _FastMcpFunction(ConvertingToolCall, _FastMcpTool):
    def fields(self) -> Mapping[str, Any]:
        name, given = _name_of(self.instance), self.arguments["given"]
        fields = self.converted_tool(name, self.arguments["converted"], given)
        self.replace("converted", self.conversion)
        return fields

    def convert_rewrite(self, arguments: dict[str, Any], **options: Any) -> Any:
        return self.arguments["halves"].validator.validate_python(arguments, **options)


def _name_of(tool: Any) -> str:
    return _listed_as.get({}).get(tool.name, str(tool.name))


async def _or_its_error(run: Any, given: Any) -> Any:
    from mcp import MCPError

    try:
        return await run(given)
    except MCPError:
        raise
    except Exception as error:
        let_through(error)
        return error


async def _run(wrapped: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    """Ask here, unless the tool only leads on to a function or to another tool."""
    given, defined_as = (
        next(iter(arguments_of(wrapped, args, kwargs).values())),
        wrapped.__qualname__,
    )
    if defined_as == "FunctionTool.run" and hasattr(tool, "_run_body"):
        overlay = Overlay(tool, _run_body=partial(_run_body, tool), convert_result=lambda r: r)
        return await rebound(wrapped, overlay)(given)
    if defined_as == "TransformedTool.run" and tool.fn is tool.forwarding_fn:
        with holding(_listed_as, {tool.parent_tool.name: _name_of(tool)}):
            return await wrapped(given)
    if defined_as == "FastMCPProviderTool.run":
        return await _run_mounted(wrapped, tool, (given,), {})
    return await _FastMcpTool.serve(_or_its_error, tool, wrapped, given)


async def _run_mounted(wrapped: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    with holding(_listed_as, {tool._original_name: _name_of(tool)}):
        if asks_at_its_tools(tool._server):
            return await wrapped(*args, **kwargs)
        return await _FastMcpTool.serve(_or_its_error, tool, wrapped, *args, *kwargs.values())


async def _run_body(tool: Any, adapter: Any, is_async: bool, given: Any, **options: Any) -> Any:
    """Run it twice, so that fastmcp picks the thread for each half: to validate, and to call."""

    async def run(adapter: Any, given: Any) -> Any:
        from fastmcp.tools.base import InputRequiredToolResult
        from mcp.types import InputRequiredResult

        result = await tool._run_body(adapter, is_async, given, **options)
        is_a_pause = isinstance(result, InputRequiredResult)
        return InputRequiredToolResult(result) if is_a_pause else tool.convert_result(result)

    def call_function(converted: Any) -> Any:
        def call(*_: Any, **__: Any) -> Any:
            return field(halves, "function")(**converted())

        return run(SimpleNamespace(validate_python=call, validate_json=call), {})

    if (halves := contained(ValidatedFunction)(adapter)) is None:
        return await _FastMcpTool.serve(_or_its_error, tool, partial(run, adapter), given)
    values = await tool._run_body(halves.validator, is_async, given, **options)
    return await _FastMcpFunction.serve(
        _call, tool, call_function, halves, given, lambda *_: values
    )


async def _call(run: Any, halves: ValidatedFunction, given: Any, converted: Any) -> Any:
    return await _or_its_error(run, converted)


def asks_at_its_tools(server: Any) -> bool:
    """Whether each tool that `server` runs passes the seams below.

    An extension may intercept a call, and run the function in its own way.
    """
    if (package := sys.modules.get("fastmcp.server.server")) is None:
        return False
    if field(server, "call_tool.__func__") is not package.FastMCP.call_tool:
        return False
    from fastmcp.server.extensions import ServerExtension
    from fastmcp.tools import FunctionTool

    interceptors = {type(each).intercept_tool_call for each in server._extensions.values()}
    is_patched = is_proxy(inspect.getattr_static(FunctionTool, "run"))
    return is_patched and interceptors <= {ServerExtension.intercept_tool_call}


_MOUNTED = "fastmcp.server.providers.fastmcp_provider:FastMCPProviderTool"
SEAMS = [
    replace(in_subclasses("fastmcp.tools.base:Tool", run=_run), optional=True),
    Seam(_MOUNTED, "_run", _run_mounted, optional=True),
]
