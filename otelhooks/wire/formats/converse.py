"""Bedrock's Converse. A stream's event comes as `{its type: its payload}`."""

from collections.abc import Iterator
from typing import Any

from otelhooks.wire.formats.answer import Answer, Json, dicts, member
from otelhooks.wire.formats.format import Format, content_blocks


class ConverseAnswer(Answer):
    def add(self, event: Json) -> None:
        for kind, part in (("contentBlockDelta", "delta"), ("contentBlockStart", "start")):
            if payload := member(event, kind):
                self._add_block(member(payload, part), payload.get("contentBlockIndex"))
                return
        for at, block in enumerate(dicts(member(event, "output", "message").get("content"))):
            self._add_block(block, at)
        ending = member(event, "messageStop") or member(event, "metadata") or event
        self.finish_reason = ending.get("stopReason") or self.finish_reason
        self.usage = ending.get("usage") or self.usage
        self.error = event.get("error") or self.error

    def _add_block(self, block: Json, at: Any) -> None:
        self.add_text(block, "text")
        for part in dicts(member(block, "citationsContent").get("content")):
            self.add_text(part, "text")
        thought = member(block, "reasoningContent")
        self.add_reasoning(member(thought, "reasoningText") or thought, "text")
        if use := member(block, "toolUse"):
            call = self.call_at(at, use.get("name"), use.get("toolUseId"))
            call.arguments.add(use, "input")
            call.ran_at_provider |= use.get("type") == "server_tool_use"


class Converse(Format):
    provider, answer = "aws.bedrock", ConverseAnswer
    paths = {
        "temperature": ("inferenceConfig.temperature",),
        "max_tokens": ("inferenceConfig.maxTokens",),
        "messages": ("messages", "input.converse.messages"),
        "system_prompt": ("system",),
    }

    def content(self, text: str) -> Any:
        return [{"text": text}]

    def schemas(self, body: Json) -> dict[str, Any]:
        specs = (
            member(tool, "toolSpec") for tool in dicts(member(body, "toolConfig").get("tools"))
        )
        return {str(spec.get("name")): member(spec, "inputSchema").get("json") for spec in specs}

    def results(self, body: Json) -> Iterator[str]:
        blocks = content_blocks(body)
        return (str(b["toolResult"].get("toolUseId")) for b in blocks if member(b, "toolResult"))
