"""Gemini's `generateContent`, also on Vertex. A request may spell a key in camel or snake case."""

import re
from collections.abc import Iterator
from typing import Any

from otelhooks.wire.formats.answer import Answer, Json, dicts, member
from otelhooks.wire.formats.format import Format, key_of


class GeminiAnswer(Answer):
    _unfinished: Json | None = None
    """The arguments so far of a call that goes on in the next event."""

    def add(self, event: Json) -> None:
        self.model = event.get("modelVersion") or self.model
        self.usage = event.get("usageMetadata") or self.usage
        self.error = event.get("error") or self.error
        if reason := member(event, "promptFeedback").get("blockReason"):
            self.finish_reason = str(reason).lower()
        for position, candidate in enumerate(dicts(event.get("candidates"))):
            number = candidate.get("index", position)
            if (reason := candidate.get("finishReason")) and not (number and self.finish_reason):
                self.finish_reason = str(reason).lower()
            for part in dicts(member(candidate, "content").get("parts")):
                self.add_part(part, number)
            if "groundingMetadata" in candidate:
                self.add_search(candidate)

    def add_search(self, holder: Json) -> None:
        """Add a search that Gemini made itself, as a tool call that ran at the provider."""
        if member(holder, "groundingMetadata").get("webSearchQueries"):
            self.call_at("search", "google_search").ran_at_provider = True

    def add_part(self, part: Json, choice: int = 0) -> None:
        if part.get("thought"):
            self.add_reasoning(part, "text")
        else:
            self.add_text(part, "text", choice)
        if "executableCode" in part:
            call = self.call_at(len(self.calls), "code_execution")
            call.arguments.add(part, "executableCode")
            call.ran_at_provider = True
        elif "functionCall" in part:
            self._add_call(member(part, "functionCall"))

    def _add_call(self, piece: Json) -> None:
        if self._unfinished is None:
            call = self.call_at(len(self.calls), piece.get("name"), piece.get("id"))
            if not (piece.get("willContinue") or piece.get("partialArgs")):
                call.arguments.add(piece, "args")
                return
            self._unfinished = {"args": dict(member(piece, "args"))}
        for argument in dicts(piece.get("partialArgs")):
            _add_argument(self._unfinished, argument)
        if not piece.get("willContinue"):
            self.calls[len(self.calls) - 1].arguments.add(self._unfinished, "args", keep=False)
            self._unfinished = None


def _add_argument(call: Json, piece: Json) -> None:
    """Add one value to a call's arguments.

    Vertex streams each with a path, as `$.items[0].name`.
    """
    found = re.findall(r"\.([^.\[]+)|\['([^']*)'\]|\[(\d+)\]", piece["jsonPath"])
    steps: list[Any] = ["args", *(int(at) if at else name or quoted for name, quoted, at in found)]
    holder: Any = call
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        empty: Any = "" if following is None else [] if isinstance(following, int) else {}
        if isinstance(step, int):
            holder.extend([empty] if step >= len(holder) else [])
        else:
            holder.setdefault(step, empty)
        if following is not None:
            holder = holder[step]
    if "stringValue" in piece:
        holder[step] += piece["stringValue"]
    elif value := [piece[key] for key in ("numberValue", "boolValue") if key in piece]:
        holder[step] = value[0]
    elif "nullValue" in piece:
        holder[step] = None


class Gemini(Format):
    provider, answer, content_key, has_call_ids = "gcp.gemini", GeminiAnswer, "parts", False
    paths = {
        "temperature": ("generationConfig.temperature", "generation_config.temperature"),
        "max_tokens": (
            "generationConfig.maxOutputTokens",
            "generationConfig.max_output_tokens",
            "generation_config.max_output_tokens",
        ),
        "messages": ("contents", "generateContentRequest.contents"),
        "system_prompt": ("systemInstruction", "system_instruction"),
    }

    def content(self, text: str) -> Any:
        return [{"text": text}]

    def put_system_prompt(self, body: Json, text: str, /) -> bool:
        return self.put(body, "system_prompt", {"parts": self.content(text)})

    def schemas(self, body: Json) -> dict[str, Any]:
        lists = (
            _get_in_any_case(tool, "functionDeclarations") for tool in dicts(body.get("tools"))
        )
        return {
            str(tool.get("name")): tool.get("parameters")
            or _get_in_any_case(tool, "parametersJsonSchema")
            for tools in lists
            for tool in dicts(tools)
        }

    def results(self, body: Json) -> Iterator[str]:
        """The calls in the model's last turn, if results follow it."""
        contents = dicts(self.messages(body))
        last = max(
            (at for at, each in enumerate(contents) if each.get("role") == "model"), default=0
        )
        parts = [part for each in contents[last:] for part in dicts(each.get("parts"))]
        answered = {
            (_get_in_any_case(part, "functionResponse") or {}).get("name") for part in parts
        }
        calls = (call for part in parts if (call := _get_in_any_case(part, "functionCall")))
        return (key_of(c.get("name"), c.get("args")) for c in calls if c.get("name") in answered)


def _get_in_any_case(holder: Json, key: str) -> Any:
    return holder.get(key) or holder.get(snake_case(key))


def snake_case(key: str) -> str:
    return re.sub("[A-Z]", r"_\g<0>", key).lower()
