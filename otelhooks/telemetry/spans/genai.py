"""An operation's fields in the GenAI semantic conventions, which are still changing."""

from collections.abc import Mapping
from typing import Any

from otelhooks.core.payloads import value_of
from otelhooks.telemetry import names
from otelhooks.telemetry.privacy.capture import Capture
from otelhooks.telemetry.spans import messages

_WELL_KNOWN_PROVIDERS = {
    spelling: name
    for name, spellings in {
        "anthropic": "claude",
        "aws.bedrock": "bedrock amazon_bedrock bedrock_converse amazon_bedrock_converse",
        "azure.ai.inference": "azure_ai",
        "azure.ai.openai": "azure azure_openai",
        "cohere": "cohere_chat",
        "gcp.gemini": "gemini google google_genai google_gla",
        "gcp.vertex_ai": "vertex vertex_ai vertexai google_vertex google_vertexai google_cloud",
        "ibm.watsonx.ai": "watsonx ibm",
        "mistral_ai": "mistral mistralai",
        "x_ai": "xai grok",
        "openai": "openai",
    }.items()
    for spelling in spellings.split()
}

_COMMON = {"agent_name": names.AGENT_NAME, "session_id": names.CONVERSATION_ID}
_MODEL = {"provider": names.PROVIDER, "model": names.REQUEST_MODEL}
_USAGE = {
    "input_tokens": names.INPUT_TOKENS,
    "output_tokens": names.OUTPUT_TOKENS,
    "cache_read_tokens": names.CACHE_READ_TOKENS,
    "cache_write_tokens": names.CACHE_WRITE_TOKENS,
    "reasoning_tokens": names.REASONING_TOKENS,
}
_ATTRIBUTES = {
    "invoke_agent": {**_COMMON, **_MODEL},
    "chat": {**_COMMON, **_MODEL, **_USAGE, "response_model": names.RESPONSE_MODEL},
    "embeddings": {**_COMMON, **_MODEL, **_USAGE, "response_model": names.RESPONSE_MODEL},
    "execute_tool": {
        **_COMMON,
        "tool_name": names.TOOL_NAME,
        "call_id": names.TOOL_CALL_ID,
        "tool_input": names.TOOL_ARGUMENTS,
        "tool_output": names.TOOL_RESULT,
    },
}

IDENTIFYING = frozenset({*_COMMON, *_MODEL, "tool_name", "call_id", "run_id"})


def attributes(operation: str, fields: Mapping[str, Any], capture: Capture) -> dict[str, Any]:
    rest = dict(fields)
    found: dict[str, Any] = {names.OPERATION: operation}
    for field, name in _ATTRIBUTES[operation].items():
        if (value := rest.pop(field, None)) is not None:
            found[name] = capture.field(field, value)
    if operation != "execute_tool":
        provider = str(found.get(names.PROVIDER)).lower().replace("-", "_")
        found[names.PROVIDER] = _WELL_KNOWN_PROVIDERS.get(provider, found.get(names.PROVIDER))
        if reason := capture.field("finish_reason", rest.get("finish_reason")):
            found[names.FINISH_REASONS] = (str(reason),)
        found |= _conversation(rest, capture)
    exported: dict[str, Any] = capture.data(rest)
    for name, value in found.items():
        if value not in (None, ""):
            exported[name] = value
    return exported


def _conversation(rest: dict[str, Any], capture: Capture) -> dict[str, Any]:
    """The messages, if `capture` lets them out. Their fields are taken out of `rest`."""
    said = {key: rest.pop(key, None) for key in ("prompt", "messages", "response", "tool_calls")}
    said["system_prompt"] = rest.get("system_prompt")
    opened = ((key, value_of(value)) for key, value in said.items() if capture.opens(key))
    said = {key: value for key, value in opened if value}
    found = {}
    if key := next((key for key in ("messages", "prompt") if key in said), None):
        is_listed = key == "messages" and isinstance(said[key], list | tuple)
        listed = said[key] if is_listed else [said[key]]
        found[names.INPUT_MESSAGES] = capture.field(key, messages.of_input(listed))
    if "system_prompt" in said:
        parts = messages.parts_of(said["system_prompt"])
        found[names.SYSTEM_INSTRUCTIONS] = capture.field("system_prompt", parts)
    if "response" in said or "tool_calls" in said:
        answer = messages.of_output(
            said.get("response"), said.get("tool_calls"), rest.get("finish_reason")
        )
        found[names.OUTPUT_MESSAGES] = capture.field("response", answer)
    return found
