"""OpenAI's Responses."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from otelhooks.wire.formats.answer import Answer, Json, dicts, member
from otelhooks.wire.formats.format import Format

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_TEXTS = {
    "response.output_text.delta": "delta",
    "response.refusal.delta": "delta",
    "response.output_text.done": "text",
    "response.refusal.done": "refusal",
}
_ARGUMENTS = {
    "response.function_call_arguments.delta": "delta",
    "response.function_call_arguments.done": "arguments",
    "response.custom_tool_call_input.delta": "delta",
    "response.custom_tool_call_input.done": "input",
}
_RUN_BY_THE_PROVIDER = ("web_search", "file_search", "code_interpreter", "image_generation", "mcp")
_INPUTS = ("arguments", "input", "action", "actions", "operation", "code", "queries")


class ResponsesAnswer(Answer):
    end_marker = b'"response"'

    def __init__(self) -> None:
        super().__init__()
        self._places: dict[Any, Any] = {}
        """Each call's place, by its item's id and by its index. A proxy may garble either."""

    def add(self, event: Json) -> None:
        kind, at = event.get("type"), event.get("output_index", 0)
        if kind in _TEXTS:
            self.add_text(event, _TEXTS[kind], copy=kind.rpartition(".")[2])
        elif kind in _ARGUMENTS:
            item_id = event.get("item_id") or at
            place = self._places.get(item_id) or self._places.get(at, item_id)
            self.call_at(place).arguments.add(event, _ARGUMENTS[kind], kind)
        elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
            self.add_reasoning(event, "delta", "delta")
        elif kind == "response.content_part.done":
            self._add_part(member(event, "part"), kind)
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._add_item(member(event, "item"), at, kind)
        elif kind == "error":
            self.error, self.is_over = event.get("error") or event.get("code") or kind, True
        elif kind is None or "response" in event:
            self._add_response(member(event, "response") if kind else event)
            self.is_over = kind in _ENDINGS

    def _add_response(self, response: Json) -> None:
        status = response.get("status")
        self.id, self.model = response.get("id"), response.get("model")
        self.usage, self.is_pending = response.get("usage"), status in ("queued", "in_progress")
        if not self.is_pending:
            self.finish_reason = member(response, "incomplete_details").get("reason") or status
        if status == "failed":
            self.error = response.get("error") or status
        for at, item in enumerate(dicts(response.get("output"))):
            self._add_item(item, at, f"response {status}")

    def _add_item(self, item: Json, at: int, copy: str) -> None:
        kind = str(item.get("type"))
        tool = kind.removesuffix("_call")
        if kind == "reasoning":
            for part in dicts(item.get("summary")) + dicts(item.get("content")):
                self.add_reasoning(part, "text", copy)
        elif kind.endswith("_call") or kind == "mcp_approval_request":
            call = self.call_at(
                self._place(item, at), item.get("name") or tool, item.get("call_id")
            )
            key = next((key for key in _INPUTS if item.get(key) is not None), "arguments")
            call.arguments.add(item, key, copy)
            call.takes_text = key in ("input", "code")
            call.ran_at_provider |= (
                tool in _RUN_BY_THE_PROVIDER or item.get("execution") == "server"
            )
        elif kind.endswith("_output"):  # A result in the answer itself, as of a hosted shell.
            for call in self.calls.values():
                call.ran_at_provider |= call.id == item.get("call_id")
        elif item.get("role", "assistant") == "assistant":  # `compact` returns the user's too.
            for part in dicts(item.get("content")):
                self._add_part(part, copy)

    def _place(self, item: Json, at: int) -> Any:
        place = item_id = item.get("id") or at
        if item_id not in self.calls and item.get("call_id"):
            place = self._places.setdefault((item["call_id"], at), item_id)
        self._places[item_id] = self._places[at] = place
        return place

    def _add_part(self, part: Json, copy: str) -> None:
        if part.get("type") != "reasoning_text":
            self.add_text(part, "refusal" if part.get("refusal") else "text", copy=copy)


class Responses(Format):
    answer = ResponsesAnswer
    paths: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "model": ("model",),
        "temperature": ("temperature",),
        "max_tokens": ("max_output_tokens",),
        "messages": ("input",),
        "system_prompt": ("instructions",),
    }

    def schemas(self, body: Json) -> dict[str, Any]:
        tools = dicts(body.get("tools"))
        tools += [inner for namespace in tools for inner in dicts(namespace.get("tools"))]
        return {str(tool.get("name") or tool.get("type")): tool.get("parameters") for tool in tools}

    def results(self, body: Json) -> Iterator[str]:
        items = (each for each in dicts(body.get("input")) if "call_id" in each)
        return (each["call_id"] for each in items if str(each.get("type")).endswith("_output"))
