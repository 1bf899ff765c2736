"""A request that we know goes to a model, in a format that we don't: hooks get it as JSON text."""

import json
from typing import Any

from otelhooks.wire.formats.answer import Answer, Json
from otelhooks.wire.formats.format import TextFormat


class OpaqueAnswer(Answer):
    def add(self, event: Json) -> None:
        if not self.is_cut:
            text = json.dumps(event, ensure_ascii=False)
            self.choices[0].add({"event": text}, "event", keep=False)
        self.usage = event.get("usage") or self.usage


class Opaque(TextFormat):
    answer = OpaqueAnswer
    paths = {"model": ("model",)}

    def messages(self, body: Json) -> list[Any]:
        return [{"role": "user", "content": json.dumps(body, ensure_ascii=False)}]
