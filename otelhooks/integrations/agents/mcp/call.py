"""A tool's call whose result is in MCP's format."""

import json
from importlib.metadata import distributions
from typing import Any

from otelhooks.kit import ToolCall, let_through, libraries_have_spans, text_of

IS_VERSION_1 = next((d.version for d in distributions(name="mcp")), "").startswith("1.")


class McpCall(ToolCall):
    """The hooks see the result's data or its text, or both if they say different things."""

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
        said = text_of(content) if all("text" in part for part in content) else content
        if data is None:
            return said
        value = data["result"] if _is_boxed(data) else data
        if not content or _is_a_copy(content, value) or _is_a_copy(content, data):
            return value
        return {"content": said, "structuredContent": data}

    def with_output(self, result: Any, output: Any) -> Any:
        answer = dict(self.as_json(result))
        if _has_both(self._output) and _has_both(output):
            said = output["content"]
            parts = said if isinstance(said, list) else _as_text(said)
            return self.from_json({**answer, **output, "content": parts})
        had_parts = isinstance(self._output, list) and "structuredContent" not in answer
        answer["content"] = output if had_parts and isinstance(output, list) else _as_text(output)
        if "structuredContent" in answer:
            is_boxed = _is_boxed(answer["structuredContent"]) or not isinstance(output, dict)
            answer["structuredContent"] = {"result": output} if is_boxed else output
        return self.from_json(answer)

    def refusal(self, text: str) -> Any:
        return self.from_json({"content": _as_text(text), "isError": True})


class TypedMcpCall(McpCall):
    """Its result is the SDK's `CallToolResult`."""

    source = "mcp"

    def as_json(self, result: Any) -> Any:
        return result.model_dump(by_alias=True, exclude_none=True)

    def from_json(self, result: dict[str, Any]) -> Any:
        from mcp.types import CallToolResult

        return CallToolResult.model_validate(result)


class ToolOnServer(TypedMcpCall):
    """A server's tool. The server sends the text of an exception, so after-hooks must see that."""

    @classmethod
    async def serve(cls, run: Any, tool: Any, *args: Any) -> Any:
        """Call `run(*args)` as an operation. `run` returns the tool's error, and this raises it."""
        result = await cls.awaiting(run, tool, args, {})
        if isinstance(result, Exception):
            raise result
        return result

    def has_span(self) -> bool:
        return IS_VERSION_1 or not libraries_have_spans()

    def as_json(self, result: Any) -> Any:
        if isinstance(result, Exception):
            return {"content": _as_text(str(result)), "isError": True}
        if hasattr(result, "model_dump"):
            return super().as_json(result)
        content, data = result if isinstance(result, tuple) else (result, None)
        parts = [part.model_dump(by_alias=True, exclude_none=True) for part in content]
        return {"content": parts} | ({} if data is None else {"structuredContent": data})


def _is_boxed(data: Any) -> bool:
    """The SDK sends a result that is not a JSON object as `{"result": value}`."""
    return isinstance(data, dict) and data.keys() == {"result"}


def _has_both(output: Any) -> bool:
    return isinstance(output, dict) and output.keys() == {"content", "structuredContent"}


def _is_a_copy(content: list[dict[str, Any]], value: Any) -> bool:
    """Whether `content` is only `value` as text: whole, or with a part for each item of a list."""
    texts = [part.get("text") for part in content]
    return any(
        len(texts) == len(items) and all(map(_spells, texts, items))
        for items in ([value], _items_in(value))
    )


def _items_in(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [item for each in value for item in _items_in(each)]
    return [] if value is None else [value]


def _spells(text: str | None, value: Any) -> bool:
    try:
        return text is not None and (text == value or json.loads(text) == value)
    except ValueError as error:
        let_through(error)
        return False


def _as_text(output: Any) -> list[dict[str, str]]:
    text = output if isinstance(output, str) else json.dumps(output, default=str)
    return [{"type": "text", "text": text}]
