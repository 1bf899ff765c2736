"""The calls that Pydantic AI answers without running a tool. No guard has missed those."""

from typing import Any

from otelhooks.kit import Seam, ToolCall, after, arguments_of, seams


async def _execute(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """A hook or a wrapper may refuse or defer the call, or its arguments may not be valid."""
    call = arguments_of(wrapped, args, kwargs)["validated"].call
    with ToolCall.may_not_run(call.tool_name, call.tool_call_id):
        return await wrapped(*args, **kwargs)


def _answered(_: Any, call: Any, *args: Any, **kwargs: Any) -> None:
    ToolCall.never_ran(call.tool_name, call.tool_call_id)


def _deferred(_: Any, validated: Any) -> None:
    """A person may reject it. An external tool's guards have been asked already."""
    if validated.tool.tool_def.kind != "external":
        ToolCall.never_ran(validated.call.tool_name, validated.call.tool_call_id)


SEAMS = [
    Seam("pydantic_ai.tool_manager:ToolManager", "execute_tool_call", _execute),
    *seams(
        "pydantic_ai._tool_execution:_ToolCallProcessor",
        _skip_function_call=after(_answered),
        _record_output_part=after(_answered),
        _route_deferred_call=after(_deferred),
    ),
]
