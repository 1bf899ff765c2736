"""A model's answer, built up from its events. An answer that is not streamed is one event."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from otelhooks.core.interrupts import suppress

Json = dict[str, Any]


class StreamedValue:
    """A text, or a call's arguments, that arrives in pieces and can be rewritten in place.

    Some formats send a value more than once: in pieces, and then whole. Each time is a `copy`.
    """

    is_closed = False
    """If true, further pieces are ignored."""

    def __init__(self) -> None:
        self._pieces: defaultdict[str, list[Any]] = defaultdict(list)
        self._places: defaultdict[str, list[tuple[Json, str]]] = defaultdict(list)

    def add(self, holder: Json, key: str, copy: str = "", keep: bool = True) -> None:
        """Append `holder[key]`. With `keep`, remember where it is, so `replace` can change it."""
        if self.is_closed:
            return
        if piece := holder.get(key):
            self._pieces[copy].append(piece)
        if keep and piece is not None:
            self._places[copy].append((holder, key))

    def text(self) -> str:
        """The longest copy, since a server may leave one out or cut it short."""
        copies = ("".join(map(_as_text, pieces)) for pieces in self._pieces.values())
        return max(copies, key=len, default="")

    def replace(self, text: str) -> bool:
        """Put `text` in the first piece of each copy, and empty the others.

        Returns False if no piece can be changed.
        """
        copies = [self._places[copy] for copy in self._pieces or list(self._places)[-1:]]
        for places in copies:
            # A stream may open with an empty piece, which its readers skip.
            first = next((at for at, (holder, key) in enumerate(places) if holder[key]), 0)
            for number, (holder, key) in enumerate(places):
                is_data = not isinstance(holder[key], str)
                holder[key] = json.loads(text) if is_data else text if number == first else ""
        return any(copies)


def _as_text(piece: Any) -> str:
    return piece if isinstance(piece, str) else json.dumps(piece)


@dataclass
class ToolUse:
    """A tool call that the model asks for in its answer."""

    name: str = ""
    id: str | None = None
    arguments: StreamedValue = field(default_factory=StreamedValue)
    ran_at_provider: bool = False
    takes_text: bool = False
    """Its input is free text. Hooks see that as the argument `input`."""

    def parsed(self) -> Json:
        text = self.arguments.text()
        with suppress(ValueError):
            # Models put raw line breaks in strings, and many frameworks accept that.
            found = None if self.takes_text else json.loads(text or "{}", strict=False)
            if isinstance(found, dict):
                return found
        return {"input": text}

    def change(self, arguments: Json) -> bool:
        text = str(arguments["input"]) if self.takes_text else json.dumps(arguments, default=str)
        return self.arguments.replace(text)


class Answer:
    """What an answer's events have held so far. Each format has a subclass, which defines `add`."""

    model: str | None = None
    id: str | None = None
    usage: Json | None = None
    finish_reason: str | None = None
    """Once this is set, a reader may act on the answer."""
    error: object = None
    is_over = False
    """The last event has come, so a reader may stop without waiting for the stream's end."""
    end_marker = b"[DONE]"
    """Bytes that the last event contains. A chunk without them can be parsed later."""
    is_pending = False
    """The provider is still at work, and the answer is to be fetched later."""
    is_paused = False
    """In a live session: it waits for a tool's result, and the rest comes as another answer."""
    has_audio = False
    can_change_text = False
    is_cut = False
    """It is too long to keep. From now on we record only how it ends, and its calls' names."""

    def __init__(self) -> None:
        self.choices: defaultdict[int, StreamedValue] = defaultdict(StreamedValue)
        self.reasoning = StreamedValue()
        self.calls: dict[Any, ToolUse] = {}

    def add(self, event: Json) -> None:
        raise NotImplementedError

    def add_text(self, holder: Json, key: str, choice: int = 0, copy: str = "") -> None:
        if isinstance(holder.get(key), str) and not self.is_cut:
            self.choices[choice].add(holder, key, copy, self.can_change_text)

    def add_reasoning(self, holder: Json, key: str, copy: str = "") -> None:
        if isinstance(holder.get(key), str) and not self.is_cut:
            self.reasoning.add(holder, key, copy, keep=False)

    def call_at(self, place: Any, name: str | None = None, call_id: str | None = None) -> ToolUse:
        """The call at this place in the answer, added if new. It keeps its first name and id."""
        if (call := self.calls.get(place)) is None:
            call = self.calls[place] = ToolUse()
        call.name, call.id = call.name or name or "", call.id or call_id
        call.arguments.is_closed = self.is_cut
        return call

    def fields(self) -> Json:
        """The fields of `after_llm`, with the first choice as the response."""
        calls = [{"id": c.id, "name": c.name, "arguments": c.parsed()} for c in self.calls.values()]
        return {
            "response": self.choices[0].text(),
            "reasoning": self.reasoning.text() or None,
            "tool_calls": calls,
            "finish_reason": self.finish_reason,
            "usage": self.usage,
            "response_model": self.model,
        }


def dicts(value: object) -> list[Json]:
    """The objects in a list. A compatible server may send null, or leave the list out."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def member(holder: object, *path: str) -> Json:
    """The object at a path of keys, or an empty one."""
    for key in path:
        holder = holder.get(key) if isinstance(holder, dict) else None
    return holder if isinstance(holder, dict) else {}
