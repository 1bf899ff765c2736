"""OpenAI's Chat Completions, and the text completions before it."""

from collections.abc import Iterator
from typing import Any

from otelhooks.wire.formats.answer import Answer, Json, ToolUse, dicts, member
from otelhooks.wire.formats.format import Format, TextFormat, text_in

_SETTINGS = {
    "model": ("model",),
    "temperature": ("temperature",),
    "max_tokens": ("max_tokens", "max_completion_tokens"),
}
_KEYS_OF_A_TEXT_DELTA = {"role", "content"}


class ChatAnswer(Answer):
    def __init__(self) -> None:
        super().__init__()
        self._latest: dict[tuple[int, Any], int] = {}
        """For each choice and index, the place of the call that came there last."""

    def add(self, event: Json) -> None:
        self.model = self.model or event.get("model")
        self.usage = event.get("usage") or self.usage
        if "x_groq" in event:
            self.usage = member(event, "x_groq").get("usage") or self.usage
        self.error = event.get("error") or self.error
        for position, choice in enumerate(event.get("choices") or ()):
            number = choice.get("index", position) or 0
            if reason := choice.get("finish_reason"):
                self.finish_reason = self.finish_reason if number and self.finish_reason else reason
            message = choice.get("delta") or choice.get("message")
            if not message:
                self.add_text(choice, "text", number)
                continue
            self.add_text(message, "content", number)
            if not (
                message.keys() <= _KEYS_OF_A_TEXT_DELTA and isinstance(message.get("content"), str)
            ):
                self._add_the_rest(message, number, is_whole=message is not choice.get("delta"))

    def _add_the_rest(self, message: Json, number: int, is_whole: bool) -> None:
        """Add all but the plain text. Most events are one token, and skip this."""
        for part in dicts(message.get("content")):  # Mistral sends a list of parts.
            self.add_text(part, "text", number)
            for thought in dicts(part.get("thinking")):
                self.add_reasoning(thought, "text")
        self.add_text(message, "refusal", number)
        self.add_text(member(message, "audio"), "transcript", number)
        self.add_reasoning(
            message, "reasoning_content" if message.get("reasoning_content") else "reasoning"
        )
        if legacy := member(message, "function_call"):
            self.call_at(("legacy", number), legacy.get("name")).arguments.add(legacy, "arguments")
        for piece in dicts(message.get("tool_calls")):
            function = member(piece, "function") or member(piece, "custom")
            name = function.get("name") or ""
            call = self.call_at(
                self._place(piece, function, number, is_whole), call_id=piece.get("id")
            )
            # A name may come in pieces, or again with each piece of the arguments.
            call.name = name if name.startswith(call.name) else call.name + name
            call.takes_text |= "custom" in piece and not piece.get("function")
            call.arguments.add(function, "input" if call.takes_text else "arguments")

    def _place(self, piece: Json, function: Json, choice: int, is_whole: bool) -> int:
        at = (choice, piece.get("index") or 0)
        known = self.calls.get(self._latest.get(at))
        if known is None or is_whole or _starts_another(known, piece.get("id"), function):
            self._latest[at] = len(self.calls)
        return self._latest[at]


def _starts_another(known: ToolUse, call_id: str | None, function: Json) -> bool:
    """Whether a piece begins a new call, though it has the index of the `known` one.

    Some servers give every call the same index and no id, and others give each piece a new id.
    """
    if not function.get("name"):
        return False
    if known.id and call_id:
        return call_id != known.id
    if function["name"] != known.name:
        return bool(known.arguments.text())
    is_an_opening = str(function.get("arguments")).startswith("{")
    return is_an_opening and known.arguments.text().rstrip().endswith("}")


class ChatCompletions(Format):
    answer = ChatAnswer
    paths = {**_SETTINGS, "messages": ("messages",)}

    def system_prompt(self, body: Json) -> str | None:
        return text_in((self._system_message(body) or {}).get("content")) or None

    def put_system_prompt(self, body: Json, text: str, /) -> bool:
        if (message := self._system_message(body)) is None:
            body["messages"].insert(0, message := {"role": "system"})
        message["content"] = text or ""
        return True

    def _system_message(self, body: Json) -> Json | None:
        messages = dicts(body.get("messages"))
        return next(
            (each for each in messages if each.get("role") in ("system", "developer")), None
        )

    def schemas(self, body: Json) -> dict[str, Any]:
        tools = [
            member(tool, "function") or member(tool, "custom") for tool in dicts(body.get("tools"))
        ]
        return {
            str(t.get("name")): t.get("parameters") for t in tools + dicts(body.get("functions"))
        }

    def results(self, body: Json) -> Iterator[str]:
        return (str(m["tool_call_id"]) for m in dicts(body.get("messages")) if "tool_call_id" in m)


class TextCompletions(TextFormat):
    answer = ChatAnswer
    paths = {**_SETTINGS, "messages": ("prompt",)}
