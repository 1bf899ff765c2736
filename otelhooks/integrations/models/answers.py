"""A model's answer, whole or in chunks, as Chat Completions, Responses or Anthropic's Messages."""

from typing import Any


def read(answer: Any) -> dict[str, Any]:
    """The fields of `after_llm`."""
    choice = next(iter(_get(answer, "choices") or ()), None)
    items = _get(answer, "output") or _get(answer, "content") or ()
    calls = [item for item in items if _get(item, "type") in ("function_call", "tool_use")]
    reasons = (
        _get(choice, "finish_reason"),
        _get(answer, "stop_reason"),
        _get(answer, "incomplete_details", "reason"),
        _get(answer, "status"),
    )
    return {
        "response": "".join(getattr(part, name) for part, name in _texts(answer)),
        "tool_calls": list(_get(choice, "message", "tool_calls") or calls),
        "finish_reason": next(filter(None, reasons), None),
        "usage": _get(answer, "usage"),
        "response_model": _get(answer, "model"),
    }


def rewrite(answer: Any, text: str) -> None:
    for number, (part, name) in enumerate(_texts(answer)):
        setattr(part, name, "" if number else text)
        for twin in ("parsed", "parsed_output"):  # Where `parse` keeps that text as an object.
            if (parsed := _get(part, twin)) is not None:
                setattr(part, twin, None if number else _parsed_like(parsed, text))


def _parsed_like(model: object, text: str) -> object:
    from pydantic import TypeAdapter

    return TypeAdapter(type(model)).validate_json(text)


class Streamed:
    """An answer that is put together from its chunks."""

    def __init__(self) -> None:
        self._text: list[str] = []
        self._calls: dict[Any, dict[str, Any]] = {}
        self._found: dict[str, Any] = {}

    def add(self, chunk: Any) -> None:
        """Add one chunk. This runs for each token, so Chat Completions is read inline."""
        choices = getattr(chunk, "choices", None)
        # Ask for `type` last, since a pydantic model is slow to say that it lacks an attribute.
        if not choices and (kind := _get(chunk, "type")) is not None:
            self._add_event(kind, chunk)
            return
        if usage := getattr(chunk, "usage", None):
            self._found["usage"] = usage
        if "response_model" not in self._found and (model := getattr(chunk, "model", None)):
            self._found["response_model"] = model
        for choice in choices or ():
            if getattr(choice, "index", 0):  # Only the first of several alternatives is followed.
                continue
            if reason := getattr(choice, "finish_reason", None):
                self._found["finish_reason"] = reason
            delta = getattr(choice, "delta", None)
            self._text.append(getattr(delta, "content", None) or "")
            for call in getattr(delta, "tool_calls", None) or ():
                name, more = _get(call, "function", "name"), _get(call, "function", "arguments")
                self._call(_get(call, "index"), _get(call, "id"), name).append(more or "")

    def is_whole(self) -> bool:
        return "finish_reason" in self._found

    def read(self) -> dict[str, Any]:
        calls = [{**call, "arguments": "".join(call["arguments"])} for call in self._calls.values()]
        return {"response": "".join(self._text), "tool_calls": calls, **self._found}

    def _add_event(self, kind: str, chunk: Any) -> None:
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            self._note(**read(chunk.response))
        elif kind == "response.output_text.delta":
            self._text.append(chunk.delta)
        else:
            self._add_anthropic_event(kind, chunk)

    def _add_anthropic_event(self, kind: str, event: Any) -> None:
        if kind == "message_start":
            self._note(usage=_counts(event.message), response_model=_get(event.message, "model"))
        elif kind == "message_delta":
            usage = self._found.get("usage", {}) | _counts(event)
            self._note(usage=usage, finish_reason=_get(event, "delta", "stop_reason"))
        elif _get(event, "content_block", "type") == "tool_use":
            self._call(event.index, event.content_block.id, event.content_block.name)
        elif kind == "content_block_delta" and event.index in self._calls:
            self._call(event.index).append(_get(event, "delta", "partial_json") or "")
        elif kind == "content_block_delta":
            self._text.append(_get(event, "delta", "text") or "")

    def _call(self, index: Any, call_id: Any = None, name: Any = None) -> list[str]:
        """The pieces so far of the arguments of the tool call at `index`."""
        call = self._calls.setdefault(index, {"id": call_id, "name": name, "arguments": []})
        pieces: list[str] = call["arguments"]
        return pieces

    def _note(self, **found: Any) -> None:
        self._found |= {name: value for name, value in found.items() if value}


def _counts(holder: Any) -> dict[str, Any]:
    return {name: count for name, count in dict(_get(holder, "usage") or {}).items() if count}


def _texts(answer: Any) -> list[tuple[Any, str]]:
    """Each object that holds some of the answer's text, and the attribute that does."""
    parts = [(_get(choice, "message"), "content") for choice in _get(answer, "choices") or ()][:1]
    for message in _get(answer, "output") or [answer]:
        if _get(message, "type") == "message":
            parts += [(part, "text") for part in _get(message, "content") or ()]
    return [(part, name) for part, name in parts if isinstance(_get(part, name), str)]


def _get(holder: Any, *path: str) -> Any:
    """Follow a path of attributes, or return None: a compatible server may leave anything out."""
    for name in path:
        holder = getattr(holder, name, None)
    return holder
