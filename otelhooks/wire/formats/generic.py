"""Requests that are read without knowing their exact format: as JSON text, or by their keys."""

import json
from collections.abc import Iterator
from typing import Any

from otelhooks.wire.formats.answer import Answer, Json
from otelhooks.wire.formats.format import TextFormat

_TEXTS = ("prompt", "input", "instructions", "text")
_NEGATIVE_TEXTS = ("negative_prompt", "negativePrompt", "negativeText")


class OpaqueAnswer(Answer):
    def add(self, event: Json) -> None:
        if not self.is_cut:
            text = json.dumps(event, ensure_ascii=False)
            self.choices[0].add({"event": text}, "event", keep=False)
        self.usage = event.get("usage") or self.usage


class Opaque(TextFormat):
    """A request to a model in a format that we don't know. Hooks get all of it as JSON text."""

    answer = OpaqueAnswer
    paths = {"model": ("model",)}

    def messages(self, body: Json) -> list[Any]:
        return [{"role": "user", "content": json.dumps(body, ensure_ascii=False)}]


class MediaRequest(TextFormat):
    """A request for an image, a video, speech, a transcript or a moderation.

    Each provider nests its texts in another way, so they are found by their keys. We don't read the
    answer.
    """

    operation, answer = "other", Answer
    paths = {"model": ("model", "session.model")}

    def messages(self, body: Json) -> list[Any]:
        return [{"role": "user", "content": holder[key]} for holder, key in _places(body)]

    def put_messages(self, body: Json, messages: list[Any], /) -> bool:
        for (holder, key), message in zip(list(_places(body)), messages, strict=True):
            holder[key] = message["content"]
        return True


def _places(holder: Any, has_texts: bool = False) -> Iterator[tuple[Any, Any]]:
    """Where each text is in a dict or a list: its container, and its key or index there."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        is_text = has_texts if isinstance(key, int) else key in (*_TEXTS, *_NEGATIVE_TEXTS)
        if isinstance(value, dict | list):
            yield from _places(value, is_text)
        elif is_text and isinstance(value, str):
            yield holder, key
