"""Strands' tools. A decorated function has its arguments converted, and other tools don't."""

import inspect
from collections.abc import Mapping
from typing import Any

from otelhooks.kit import (
    AgentRun,
    ConvertingToolCall,
    NeverRan,
    Overlay,
    Seam,
    ToolCall,
    after,
    field,
    is_proxy,
    libraries_have_spans,
    rebound,
    text_of,
)


class _StrandsTool(ToolCall):
    """A tool's stream of events, of which the last is its result."""

    def has_span(self) -> bool:
        """Strands makes none for a tool that the program calls directly."""
        return not libraries_have_spans() or AgentRun.current() is None

    def is_last(self, chunk: Any) -> bool:
        return type(chunk).__name__ in ("ToolResultEvent", "ToolInterruptEvent")

    def output_of(self, result: Any) -> Any:
        if type(result).__name__ == "ToolInterruptEvent":
            return self.ends_as("ask")
        blocks = result.tool_result["content"]
        if result.tool_result["status"] == "error":
            self.failed(result.exception or text_of(blocks))
        return text_of(blocks) if all("text" in block for block in blocks) else blocks

    def with_output(self, result: Any, output: Any) -> Any:
        blocks = output if isinstance(output, list) else [{"text": str(output)}]
        return type(result)({**result.tool_result, "content": blocks}, result.exception)

    def refusal(self, text: str) -> Any:
        from strands.types._events import ToolResultEvent

        call_id = str(self.declared("id"))
        return ToolResultEvent(
            {"toolUseId": call_id, "status": "error", "content": [{"text": text}]}
        )


class _DecoratedTool(_StrandsTool, ConvertingToolCall):
    def fields(self) -> Mapping[str, Any]:
        metadata, given = self.instance._metadata, self.arguments["tool_use"].get("input", {})
        name, call_id = self.instance.tool_name, self.declared("id")
        fields = self.converted_tool(name, metadata.validate_input, given, call_id)
        self.call_with(_metadata=Overlay(metadata, validate_input=self.conversion))
        return fields

    def convert_rewrite(self, arguments: dict[str, Any], **options: Any) -> Any:
        metadata = self.instance._metadata

        def by_name(**given: Any) -> Any:
            return metadata.input_model.model_validate(given, **options)

        return rebound(metadata.validate_input, Overlay(metadata, input_model=by_name))(arguments)


def _is_asked_elsewhere(ctx: Any) -> bool:
    """Whether there is no tool to run, or the next thing to run is the seam of `_DecoratedTool`."""
    if (tool := ctx.tool) is None or tool.tool_type == "structured_output":
        return True
    return is_proxy(inspect.getattr_static(tool, "stream"))


def _note_answers(_: Any, event: Any) -> None:
    """A hook or middleware may answer a call itself, and Strands answers those that it cancels."""
    if type(event).__name__ == "AfterToolCallEvent":
        _note_answer(event.tool_use)
    elif type(event).__name__ == "AfterToolsEvent":
        results = [block["toolResult"] for block in event.message["content"]]
        failed = {result["toolUseId"] for result in results if result["status"] == "error"}
        for message in event.agent.messages[-1:]:
            for block in message["content"]:
                if field(block, "toolUse.toolUseId") in failed:
                    _note_answer(block["toolUse"])


def _note_answer(tool_use: Any) -> None:
    ToolCall.never_ran(tool_use["name"], tool_use.get("toolUseId"))


SEAMS = [
    Seam("strands.hooks.registry:HookRegistry", "invoke_callbacks_async", after(_note_answers)),
    NeverRan(
        "strands.background_tasks._background_tasks:_BackgroundTasks.submit_tool_call",
        name="tool_use.name",
        id="tool_use.toolUseId",
    ),
    _DecoratedTool.at(
        "strands.tools.decorator:DecoratedFunctionTool.stream", id="tool_use.toolUseId"
    ),
    _StrandsTool.at(
        "strands.tools.executors._executor:_run_tool",
        unless=_is_asked_elsewhere,
        name="ctx.tool.tool_name",
        input="ctx.tool_use.input",
        id="ctx.tool_use.toolUseId",
        schema="ctx.tool.tool_spec.inputSchema.json",
    ),
]
