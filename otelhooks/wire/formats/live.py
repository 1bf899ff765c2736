"""Gemini Live, or `BidiGenerateContent`, also on Vertex."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from otelhooks.wire.formats.answer import Json, dicts, member
from otelhooks.wire.formats.dialect import AUDIO, UNKNOWN, VIDEO, Dialect, Received, Sent
from otelhooks.wire.formats.format import TextFormat
from otelhooks.wire.formats.gemini import Gemini, GeminiAnswer


def _spellings(path: str) -> tuple[str, ...]:
    """A dotted path, with each key in camel case or in snake case."""
    first, _, rest = path.partition(".")
    keys = dict.fromkeys([first, re.sub("[A-Z]", r"_\g<0>", first).lower()])
    return tuple(f"{k}.{inner}" for k in keys for inner in _spellings(rest)) if rest else (*keys,)


def _under(message: Mapping[str, Any], name: str) -> Json:
    return next(filter(None, (member(dict(message), key) for key in _spellings(name))), {})


class _LiveAnswer(GeminiAnswer):
    """It ends with the turn, or with calls for tools, since the model then waits for results."""

    def add(self, event: Json) -> None:
        content = member(event, "serverContent")
        self.usage = event.get("usageMetadata") or self.usage
        for part in dicts(member(content, "modelTurn").get("parts")):
            self.add_part(part)
            self.has_audio |= "inlineData" in part
        self.say(member(content, "outputTranscription"), "text")
        if member(content, "groundingMetadata").get("webSearchQueries"):
            self.call("search", "google_search").ran_at_provider = True
        for call in dicts(member(event, "toolCall").get("functionCalls")):
            self.add_part({"functionCall": call})
        has_only_tokens = not (content or self.choices or self.calls or self.has_audio)
        self.is_over = bool("toolCall" in event or content.get("turnComplete") or has_only_tokens)
        if content.get("interrupted"):
            self.finish_reason = "interrupted"
        elif self.is_over or content.get("generationComplete"):
            self.finish_reason = self.finish_reason or "stop"


class _Content(Gemini):
    answer, has_call_ids = _LiveAnswer, True
    paths = {"messages": _spellings("clientContent.turns")}

    def results(self, body: Json) -> Iterator[str]:
        parts = (part for each in dicts(self.messages(body)) for part in dicts(each.get("parts")))
        return (key for part in parts if (key := _under(part, "functionResponse").get("id")))


class _Setup(_Content):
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


class _Update(_Content):
    paths = {"system_prompt": _spellings("contextUpdate.systemInstruction")}

    def schemas(self, body: Json) -> dict[str, Any]:
        return super().schemas(member(_under(body, "contextUpdate"), "tools"))


class _Results(_Content):
    """Guards see them as in `generateContent`: as the parts of a message."""

    paths = {"messages": _spellings("toolResponse.functionResponses")}

    def messages(self, body: Json) -> list[Any]:
        parts = [{"functionResponse": each} for each in super().messages(body)]
        return [{"role": "user", "parts": parts}]

    def put_messages(self, body: Json, messages: list[Any], /) -> bool:
        results = [part.get("functionResponse") for each in messages for part in each["parts"]]
        return all(results) and super().put_messages(body, results)


class _Text(TextFormat):
    paths = {"messages": _spellings("realtimeInput.text")}


_SENT = {
    key: sent
    for name, sent in {
        "setup": Sent("settings", _Setup()),
        "contextUpdate": Sent("settings", _Update()),
        "clientContent": Sent("content", _Content()),
        "toolResponse": Sent("content", _Results()),
    }.items()
    for key in _spellings(name)
}
_TEXT = Sent("content", _Text())
_SIGNALS = {k for s in ("activityStart", "activityEnd", "audioStreamEnd") for k in _spellings(s)}
_ANSWERING = ("modelTurn", "outputTranscription", "groundingMetadata")


class GeminiLive(Dialect):
    answers = _Content()

    def sent(self, message: Mapping[str, Any]) -> Sent | None:
        if len(message) != 1:
            return UNKNOWN
        if not (keys := _under(message, "realtimeInput").keys()):
            return _SENT.get(next(iter(message)), UNKNOWN)
        if "text" in keys:
            return _TEXT
        return None if keys <= _SIGNALS else VIDEO if "video" in keys else AUDIO

    def received(self, event: Json) -> Received | None:
        content = member(event, "serverContent")
        if "toolCall" in event or event.get("usageMetadata") or any(map(content.get, _ANSWERING)):
            return Received(None, event)
        is_an_end = any(map(content.get, ("turnComplete", "generationComplete", "interrupted")))
        return Received(None, event, may_begin=False) if is_an_end else None

    def is_unread(self, event: Json) -> bool:
        return False
