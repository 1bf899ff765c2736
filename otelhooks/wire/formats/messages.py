"""Anthropic's Messages, also as Bedrock and Vertex serve them."""

from collections.abc import Iterator
from typing import Any

from otelhooks.wire.formats.answer import Answer, Json, dicts, member
from otelhooks.wire.formats.format import Format, content_blocks


class MessagesAnswer(Answer):
    end_marker = b"message_stop"

    def add(self, event: Json) -> None:
        kind, at = event.get("type"), event.get("index")
        if kind == "content_block_delta":
            delta = member(event, "delta")
            self.add_text(delta, "text")
            self.add_reasoning(delta, "thinking")
            if "partial_json" in delta:
                self.call_at(at).arguments.add(delta, "partial_json", "delta")
        elif kind == "content_block_start":
            self._add_block(member(event, "content_block"), at)
        elif kind == "message_delta":
            self._add_message({**member(event, "delta"), "usage": event.get("usage")})
        elif kind == "message_stop":
            self.is_over = True
        elif event.get("error"):
            self.error = event["error"]
        else:
            self._add_message(member(event, "message") if kind == "message_start" else event)

    def _add_message(self, message: Json) -> None:
        self.model = message.get("model") or self.model
        self.finish_reason = message.get("stop_reason") or self.finish_reason
        # The counts at a stream's end are totals, and leave out those that have not changed.
        if counts := {name: count for name, count in member(message, "usage").items() if count}:
            self.usage = {**(self.usage or {}), **counts}
        for at, block in enumerate(dicts(message.get("content"))):
            self._add_block(block, at)

    def _add_block(self, block: Json, at: Any) -> None:
        self.add_text(block, "text")
        self.add_reasoning(block, "thinking")
        if str(block.get("type")).endswith("tool_use"):
            call = self.call_at(at, block.get("name"), block.get("id"))
            call.arguments.add(block, "input")
            call.ran_at_provider = block["type"] != "tool_use"


class AnthropicMessages(Format):
    provider, answer = "anthropic", MessagesAnswer
    paths = {
        "model": ("model",),
        "temperature": ("temperature",),
        "max_tokens": ("max_tokens",),
        "messages": ("messages",),
        "system_prompt": ("system",),
    }

    def schemas(self, body: Json) -> dict[str, Any]:
        return {
            str(tool.get("name")): tool.get("input_schema") for tool in dicts(body.get("tools"))
        }

    def results(self, body: Json) -> Iterator[str]:
        blocks = content_blocks(body)
        return (block["tool_use_id"] for block in blocks if "tool_use_id" in block)
