"""An operation's fields in the GenAI semantic conventions, which are still changing."""

from collections.abc import Mapping
from typing import Any

from otelhooks.telemetry import names
from otelhooks.telemetry.privacy import sanitise
from otelhooks.telemetry.privacy.capture import Capture
from otelhooks.telemetry.privacy.sanitise import Scalar

_MAX_MESSAGES = 20

_OF_ALL = {"agent_name": names.AGENT_NAME, "session_id": names.CONVERSATION_ID}
_MODEL = {"provider": names.PROVIDER, "model": names.REQUEST_MODEL}
_USAGE = {"input_tokens": names.INPUT_TOKENS, "output_tokens": names.OUTPUT_TOKENS}
_ATTRIBUTES = {
    "invoke_agent": {**_OF_ALL, **_MODEL},
    "chat": {**_OF_ALL, **_MODEL, **_USAGE, "response_model": names.RESPONSE_MODEL},
    "execute_tool": {
        **_OF_ALL,
        "tool_name": names.TOOL_NAME,
        "call_id": names.TOOL_CALL_ID,
        "tool_input": names.TOOL_ARGUMENTS,
        "tool_output": names.TOOL_RESULT,
    },
}

IDENTIFYING = frozenset({*_OF_ALL, *_MODEL, "tool_name", "call_id", "run_id"})


def attributes(operation: str, fields: Mapping[str, Any], capture: Capture) -> dict[str, Scalar]:
    rest = dict(fields)
    found: dict[str, Scalar | None] = {names.OPERATION: operation}
    for field, name in _ATTRIBUTES[operation].items():
        found[name] = capture.field(field, rest.pop(field, None))
    if operation != "execute_tool":
        prompt, messages, response = (rest.pop(k, None) for k in ("prompt", "messages", "response"))
        if capture.opens("messages") and messages:
            listed = messages if isinstance(messages, list | tuple) else [messages]
            found[names.INPUT_MESSAGES] = capture.field("messages", _messages(listed, "user"))
        elif capture.opens("prompt") and prompt:
            found[names.INPUT_MESSAGES] = capture.field("prompt", _messages([prompt], "user"))
        if capture.opens("response") and response:
            said = _messages([response], "assistant")
            found[names.OUTPUT_MESSAGES] = capture.field("response", said)
    return {**capture.data(rest), **{k: v for k, v in found.items() if v not in (None, "")}}


def _messages(messages: Any, role: str) -> list[dict[str, Any]]:
    """Each as a role and parts. Of a long conversation, only the latest are kept."""
    plain = [sanitise.plain(message) for message in messages[-_MAX_MESSAGES:]]
    return [_message(m if isinstance(m, dict) else {"content": m}, role) for m in plain]


def _message(message: dict[str, Any], role: str) -> dict[str, Any]:
    content = message.get("content", None if "role" in message else message)
    parts: list[dict[str, Any]] = (
        [{"type": "text", "content": sanitise.attribute(content)}] if content else []
    )
    for call in message.get("tool_calls") or ():
        if isinstance(call, dict):
            function = call["function"] if isinstance(call.get("function"), dict) else call
            named = {key: function.get(key) for key in ("name", "arguments")}
            parts.append({"type": "tool_call", "id": call.get("id") or "", **named})
    return {"role": message.get("role") or role, "parts": parts}
