"""Strands' tools. A decorated function has its arguments converted, and other tools don't."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from otelhooks.kit import (
    AgentRun,
    ConvertingToolCall,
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


class _Call(ToolCall):
    source, control_flow = "strands", {"InterruptException": "ask"}

    _use: Mapping[str, Any]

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

        call_id = str(self._use.get("toolUseId"))
        return ToolResultEvent(
            {"toolUseId": call_id, "status": "error", "content": [{"text": text}]}
        )


class _Function(_Call, ConvertingToolCall):
    def fields(self) -> Mapping[str, Any]:
        self._use, metadata = self.arguments["tool_use"], self.instance._metadata
        given, call_id = self._use.get("input", {}), self._use.get("toolUseId")
        name = self.instance.tool_name
        fields = self.converted_tool(name, metadata.validate_input, given, call_id)
        self.call_with(_metadata=Overlay(metadata, validate_input=self.conversion))
        return fields

    def convert_rewrite(self, arguments: dict[str, Any], **options: Any) -> Any:
        metadata = self.instance._metadata

        def by_name(**given: Any) -> Any:
            return metadata.input_model.model_validate(given, **options)

        return rebound(metadata.validate_input, Overlay(metadata, input_model=by_name))(arguments)


class _OtherTool(_Call):
    def fields(self) -> Mapping[str, Any] | None:
        tool, self._use = self.arguments["ctx"].tool, self.arguments["ctx"].tool_use
        if tool is None or tool.tool_type == "structured_output" or _is_a_function(tool):
            return None
        given, schema = self._use["input"], tool.tool_spec["inputSchema"].get("json")
        arguments = given if isinstance(given, dict) else {"input": given}
        return self.tool(tool.tool_name, arguments, self._use.get("toolUseId"), schema)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        use = {**self._use, "input": arguments}
        self.replace("ctx", replace(self.arguments["ctx"], tool_use=use))


def _is_a_function(tool: Any) -> bool:
    """Whether the next thing that runs is the seam of `_Function`."""
    return is_proxy(inspect.getattr_static(tool, "stream"))


def _note_answers(_: Any, event: Any) -> None:
    """A hook or middleware may answer a call itself, and Strands answers those that it cancels."""
    if type(event).__name__ == "AfterToolCallEvent":
        _note_answer(None, event.tool_use)
    elif type(event).__name__ == "AfterToolsEvent":
        results = [block["toolResult"] for block in event.message["content"]]
        failed = {result["toolUseId"] for result in results if result["status"] == "error"}
        for message in event.agent.messages[-1:]:
            for block in message["content"]:
                if field(block, "toolUse.toolUseId") in failed:
                    _note_answer(None, block["toolUse"])


def _note_answer(_: Any, tool_use: Any, *__: Any, **___: Any) -> None:
    ToolCall.never_ran(tool_use["name"], tool_use.get("toolUseId"))


_BACKGROUND = "strands.background_tasks._background_tasks:_BackgroundTasks"
SEAMS = [
    Seam("strands.hooks.registry:HookRegistry", "invoke_callbacks_async", after(_note_answers)),
    Seam(_BACKGROUND, "submit_tool_call", after(_note_answer)),
    Seam("strands.tools.decorator:DecoratedFunctionTool", "stream", _Function.async_generator),
    Seam("strands.tools.executors._executor", "_run_tool", _OtherTool.async_generator),
]
