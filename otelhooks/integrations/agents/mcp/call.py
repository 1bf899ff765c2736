"""A tool's call whose result is in MCP's format."""

import json
from typing import Any

from otelhooks.kit import ToolCall, text_of


class McpCall(ToolCall):
    """The hooks see the result's data if it has any, and else its text."""

    def as_json(self, result: Any) -> Any:
        return result

    def from_json(self, result: dict[str, Any]) -> Any:
        return result

    def output_of(self, result: Any) -> Any:
        answer = self.as_json(result)
        if answer.get("resultType") == "input_required":
            return self.ends_as("ask")
        content, data = answer.get("content") or [], answer.get("structuredContent")
        if answer.get("isError"):
            self.failed(text_of(content))
        if data is not None:
            return data["result"] if _is_boxed(data) else data
        return text_of(content) if all("text" in part for part in content) else content

    def with_output(self, result: Any, output: Any) -> Any:
        answer = dict(self.as_json(result))
        had_parts = isinstance(self._output, list) and "structuredContent" not in answer
        answer["content"] = output if had_parts and isinstance(output, list) else _as_text(output)
        if "structuredContent" in answer:
            is_boxed = _is_boxed(answer["structuredContent"]) or not isinstance(output, dict)
            answer["structuredContent"] = {"result": output} if is_boxed else output
        return self.from_json(answer)

    def refusal(self, text: str) -> Any:
        return self.from_json({"content": _as_text(text), "isError": True})


def _is_boxed(data: Any) -> bool:
    """The SDK sends a result that is not a JSON object as `{"result": value}`."""
    return isinstance(data, dict) and data.keys() == {"result"}


def _as_text(output: Any) -> list[dict[str, str]]:
    text = output if isinstance(output, str) else json.dumps(output, default=str)
    return [{"type": "text", "text": text}]
