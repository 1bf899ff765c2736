"""Messages in the GenAI conventions' schema, from OpenAI's, Anthropic's, Gemini's or Bedrock's."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from otelhooks.core.interrupts import suppress
from otelhooks.telemetry.privacy import sanitise

Json = dict[str, Any]

MAX_MESSAGES = 20
MAX_PARTS = 20

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
_MEDIA = ("image", "audio", "video", "document", "file", "inline_data", "screenshot")
_FINISH_REASONS = {
    **dict.fromkeys(("end_turn", "stop_sequence", "completed"), "stop"),
    **dict.fromkeys(("max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("tool_calls", "tool_use", "function_call"), "tool_call"),
    **dict.fromkeys(("refusal", "safety", "content_filtered"), "content_filter"),
    "failed": "error",
}


def of_input(messages: Sequence[Any]) -> list[Json]:
    """A request's messages. If they are too long, texts are cut first, and then the oldest go."""
    kept = [_message(each, "user") for each in messages[-MAX_MESSAGES:]]
    while len(kept) > 1 and not _fits(kept):
        del kept[0]
    return _fitted(kept)


def of_output(response: Any, tool_calls: Any, finish_reason: object) -> list[Json]:
    message = _message(response, "assistant")
    message["parts"] += map(_tool_call, (tool_calls or [])[:MAX_PARTS])
    has_calls = any(part["type"] == "tool_call" for part in message["parts"])
    reason = sanitise.name(finish_reason or "stop").lower()
    reason = _FINISH_REASONS.get(reason, reason)
    message["finish_reason"] = "tool_call" if has_calls and reason == "stop" else reason
    return _fitted([message])


def parts_of(content: Any) -> list[Json]:
    if content is None or (isinstance(content, str) and not content):
        return []
    listed = content if isinstance(content, list | tuple) else [content]
    return [_part(each) for each in listed[-MAX_PARTS:]]


def _fits(messages: list[Json]) -> bool:
    return len(sanitise.as_json(sanitise.cut(messages, sanitise.SHORTEST_CUT))) <= sanitise.MAX_TEXT


def _fitted(messages: list[Json]) -> list[Json]:
    """Cut the messages to fit. If one is too long by itself, its oldest parts go."""
    while messages[0]["parts"] and not _fits(messages):
        del messages[0]["parts"][0]
    fitted: list[Json] = sanitise.shortened(messages)
    return fitted


def _message(message: Any, role: str) -> Json:
    if isinstance(message, tuple) and len(message) == 2 and isinstance(message[0], str):
        message = {"role": message[0], "content": message[1]}
    kind, said = _get(message, "type"), _get(message, "role")
    if said is None and kind in ("human", "ai", "system", "tool"):  # LangChain's.
        said = kind
    if said is None and not isinstance(kind, str):
        return {"role": role, "parts": parts_of(_get(message, "content", "parts") or message)}
    if said is None:  # An item of the Responses API.
        parts, said = [_part(message)], "assistant"
    elif said == "tool":
        call_id = _get(message, "tool_call_id", "call_id")
        parts = [_tool_result(call_id, _get(message, "content"))]
    else:
        parts = parts_of(_get(message, "content", "parts"))
        parts += map(_tool_call, list(_get(message, "tool_calls") or ())[:MAX_PARTS])
    if parts and all(part["type"] == "tool_call_response" for part in parts):
        said = "tool"
    return {"role": _ROLES.get(sanitise.name(said), sanitise.name(said)), "parts": parts}


def _part(part: Any) -> Json:
    kind = str(_get(part, "type") or "")
    if result := _get(part, "toolResult", "function_response"):
        return _tool_result(_get(result, "toolUseId", "id"), _get(result, "content", "response"))
    if kind.endswith(("_result", "_output")):
        return _tool_result(_get(part, "tool_use_id", "call_id"), _get(part, "content", "output"))
    if call := _get(part, "toolUse", "function_call"):
        return _tool_call(call)
    if kind.endswith(("tool_use", "_call")):
        return _tool_call(part)
    if kind in ("thinking", "reasoning"):
        thought = _get(part, "thinking", "reasoning", "summary") or ""
        texts = [_get(each, "text") for each in thought] if isinstance(thought, list) else [thought]
        return {"type": "reasoning", "content": _text("".join(map(str, texts)))}
    if medium := next((m for m in _MEDIA if m in kind or (not kind and _get(part, m))), None):
        return {"type": medium}  # Never inlined: it would crowd out all the text.
    text = _get(part, "text", "refusal")
    return {"type": "text", "content": _text(part if text is None else text)}


def _tool_call(call: Any) -> Json:
    named = _get(call, "function") or call
    return {
        "type": "tool_call",
        "id": _text(_get(call, "call_id", "toolUseId", "id") or ""),
        "name": _text(_get(named, "name", "type") or ""),
        "arguments": _parsed(_get(named, "arguments", "input", "args", "action")),
    }


def _tool_result(call_id: Any, content: Any) -> Json:
    if isinstance(content, list):
        content = "".join(p.get("content") or f"[{p['type']}]" for p in parts_of(content))
    return {"type": "tool_call_response", "id": _text(call_id or ""), "response": _plain(content)}


def _parsed(arguments: Any) -> Any:
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return _plain(arguments)


def _plain(value: Any) -> Any:
    """`value` as plain data, or as JSON text if it has too many members to be cut short."""
    plain = sanitise.plain(value)
    is_small = len(sanitise.as_json(sanitise.cut(plain, sanitise.SHORTEST_CUT))) < 2000
    return plain if is_small else _text(plain)


def _text(value: Any) -> str:
    return str(sanitise.attribute(sanitise.plain(value)))


def _get(holder: Any, *names: str) -> Any:
    """The first of `names` that a dict or an object has a value for."""
    is_dict = isinstance(holder, Mapping)
    values = (holder.get(name) if is_dict else getattr(holder, name, None) for name in names)
    return next((value for value in values if value is not None and not callable(value)), None)
