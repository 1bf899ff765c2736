"""Gemini Live, or `BidiGenerateContent`, also on Vertex."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from otelhooks.wire.formats.answer import Json, dicts, member
from otelhooks.wire.formats.dialect import (
    AUDIO,
    UNKNOWN,
    VIDEO,
    Dialect,
    ReceivedEvent,
    SentMessage,
)
from otelhooks.wire.formats.format import TextFormat
from otelhooks.wire.formats.gemini import Gemini, GeminiAnswer, snake_case


def _spellings(path: str) -> tuple[str, ...]:
    """A dotted path, with each key in camel case or in snake case."""
    first, _, rest = path.partition(".")
    keys = dict.fromkeys([first, snake_case(first)])
    return tuple(f"{k}.{inner}" for k in keys for inner in _spellings(rest)) if rest else (*keys,)


def _member_in_any_case(message: Mapping[str, Any], name: str) -> Json:
    return next(filter(None, (member(dict(message), key) for key in _spellings(name))), {})


class _LiveAnswer(GeminiAnswer):
    """An answer ends with its turn, or with tool calls, since the model then waits for results."""

    def add(self, event: Json) -> None:
        content = member(event, "serverContent")
        self.usage = event.get("usageMetadata") or self.usage
        for part in dicts(member(content, "modelTurn").get("parts")):
            self.add_part(part)
            self.has_audio |= "inlineData" in part
        self.add_text(member(content, "outputTranscription"), "text")
        if "groundingMetadata" in content:
            self.add_search(content)
        for call in dicts(member(event, "toolCall").get("functionCalls")):
            self.add_part({"functionCall": call})
        has_only_tokens = not (content or self.choices or self.calls or self.has_audio)
        self.is_over = bool("toolCall" in event or content.get("turnComplete") or has_only_tokens)
        if content.get("interrupted"):
            self.finish_reason = "interrupted"
        elif self.is_over or content.get("generationComplete"):
            self.finish_reason = self.finish_reason or "stop"


class _ClientContent(Gemini):
    answer, has_call_ids = _LiveAnswer, True
    paths = {"messages": _spellings("clientContent.turns")}

    def results(self, body: Json) -> Iterator[str]:
        parts = (part for each in dicts(self.messages(body)) for part in dicts(each.get("parts")))
        return (
            key
            for part in parts
            if (key := _member_in_any_case(part, "functionResponse").get("id"))
        )


class _Setup(_ClientContent):
    paths = {
        "model": ("setup.model",),
        "temperature": _spellings("setup.generationConfig.temperature"),
        "max_tokens": _spellings("setup.generationConfig.maxOutputTokens"),
        "system_prompt": _spellings("setup.systemInstruction"),
    }

    def get(self, body: Mapping[str, Any], name: str) -> Any:
        value = super().get(body, name)
        return value.rpartition("/")[2] if name == "model" and isinstance(value, str) else value

    def put_model(self, body: Json, name: str, /) -> bool:
        return self.put(body, "model", re.sub("[^/]*$", "", body["setup"]["model"]) + name)

    def schemas(self, body: Json) -> dict[str, Any]:
        return super().schemas(member(body, "setup"))


class _ContextUpdate(_ClientContent):
    paths = {"system_prompt": _spellings("contextUpdate.systemInstruction")}

    def schemas(self, body: Json) -> dict[str, Any]:
        return super().schemas(member(_member_in_any_case(body, "contextUpdate"), "tools"))


class _ToolResponse(_ClientContent):
    """Tools' results. Guards see them as in `generateContent`: as the parts of a message."""

    paths = {"messages": _spellings("toolResponse.functionResponses")}

    def messages(self, body: Json) -> list[Any]:
        parts = [{"functionResponse": each} for each in super().messages(body)]
        return [{"role": "user", "parts": parts}]

    def put_messages(self, body: Json, messages: list[Any], /) -> bool:
        results = [part.get("functionResponse") for each in messages for part in each["parts"]]
        return all(results) and super().put_messages(body, results)


class _RealtimeText(TextFormat):
    paths = {"messages": _spellings("realtimeInput.text")}


_SENT = {
    key: sent
    for name, sent in {
        "setup": SentMessage("settings", _Setup()),
        "contextUpdate": SentMessage("settings", _ContextUpdate()),
        "clientContent": SentMessage("content", _ClientContent()),
        "toolResponse": SentMessage("content", _ToolResponse()),
    }.items()
    for key in _spellings(name)
}
_TEXT = SentMessage("content", _RealtimeText())
_ACTIVITY_SIGNALS = {
    k for s in ("activityStart", "activityEnd", "audioStreamEnd") for k in _spellings(s)
}
_ANSWER_KEYS = ("modelTurn", "outputTranscription", "groundingMetadata")


class GeminiLive(Dialect):
    answers = _ClientContent()

    def sent(self, message: Mapping[str, Any]) -> SentMessage | None:
        if len(message) != 1:
            return UNKNOWN
        if not (keys := _member_in_any_case(message, "realtimeInput").keys()):
            return _SENT.get(next(iter(message)), UNKNOWN)
        if "text" in keys:
            return _TEXT
        return None if keys <= _ACTIVITY_SIGNALS else VIDEO if "video" in keys else AUDIO

    def received(self, event: Json) -> ReceivedEvent | None:
        content = member(event, "serverContent")
        if "toolCall" in event or event.get("usageMetadata") or any(map(content.get, _ANSWER_KEYS)):
            return ReceivedEvent(None, event)
        is_an_end = any(map(content.get, ("turnComplete", "generationComplete", "interrupted")))
        return ReceivedEvent(None, event, may_begin=False) if is_an_end else None

    def is_unread(self, event: Json) -> bool:
        return False
