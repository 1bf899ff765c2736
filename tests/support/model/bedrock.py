"""Bedrock: Converse, InvokeModel for Claude and for Titan's embeddings, and AWS's signature."""

import base64
import hashlib
import hmac
import json
import re
from urllib.parse import quote

from otelhooks.testing.harness.chat import read_messages
from otelhooks.testing.harness.model import ScriptEndpoint
from otelhooks.testing.harness.script import ScriptQuestion, ScriptTurn, text_of
from tests.support.model import anthropic
from tests.support.model.wire import VECTOR, amazon_events, plain_question

SECRET = "scripted-secret"
_SIGNED = re.compile(r"Credential=[^/]+/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)")


def is_authorized(target, headers, body):
    """Whether a POST has an API key, or a Signature Version 4 of this very path and body."""
    authorization = headers.get("Authorization", "")
    if not (signed := _SIGNED.search(authorization)):
        return authorization.startswith("Bearer ")
    scope, names, signature = signed.groups()
    path, _, query = target.partition("?")
    lines = "".join(f"{n}:{' '.join(headers.get(n, '').split())}\n" for n in names.split(";"))
    query = "&".join(sorted(query.split("&")))
    canonical = "\n".join(["POST", quote(path, safe="/~"), query, lines, names, _digest(body)])
    to_sign = ["AWS4-HMAC-SHA256", headers["X-Amz-Date"], scope, _digest(canonical.encode())]
    key = f"AWS4{SECRET}".encode()
    for part in (*scope.split("/"), "\n".join(to_sign)):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature


def _digest(data):
    return hashlib.sha256(data).hexdigest()


def _read(body, model):
    offered = body.get("toolConfig", {}).get("tools", ())
    tools = [tool["toolSpec"]["name"] for tool in offered if "toolSpec" in tool]
    return ScriptQuestion(model, list(map(_turn, body["messages"])), tools)


def _turn(message):
    parts = message["content"]
    results = [text_of(part["toolResult"]["content"]) for part in parts if "toolResult" in part]
    return ScriptTurn(message["role"] == "user", text_of(parts), results)


def _stop_reason(choice):
    return {"stopReason": "tool_use" if choice.calls else "end_turn"}


def _metadata(answer):
    """Five input tokens come from the cache, and `inputTokens` leaves them out."""
    usage = {"inputTokens": answer.input_tokens - 5, "cacheReadInputTokens": 5}
    usage["outputTokens"] = answer.output_tokens
    return {"usage": {**usage, "totalTokens": sum(usage.values())}, "metrics": {"latencyMs": 1}}


def _use(call):
    return {"toolUseId": call.id, "name": call.name}


def _converse(request, answer):
    choice = answer.choices[0]
    uses = [{"toolUse": {**_use(call), "input": call.arguments}} for call in choice.calls]
    message = {"role": "assistant", "content": uses or [{"text": choice.text}]}
    return {"output": {"message": message}, **_stop_reason(choice), **_metadata(answer)}


def _converse_events(answer):
    choice = answer.choices[0]
    yield "messageStart", {"role": "assistant"}
    for index, call in enumerate(choice.calls or [None]):
        at = {"contentBlockIndex": index}
        if call:  # A block of text has no event for its start.
            yield "contentBlockStart", {**at, "start": {"toolUse": _use(call)}}
            deltas = [{"toolUse": {"input": piece}} for piece in call.pieces()]
        else:
            deltas = [{"text": word} for word in choice.words()]
        yield from (("contentBlockDelta", {**at, "delta": delta}) for delta in deltas)
        yield "contentBlockStop", at
    yield "messageStop", _stop_reason(choice)
    yield "metadata", _metadata(answer)


def _converse_stream(request, answer):
    return amazon_events(_converse_events(answer))


def _invoke(request, answer):
    return anthropic.message(answer)


def _invoke_stream(request, answer):
    *events, last = anthropic.events(answer)
    last["amazon-bedrock-invocationMetrics"] = {
        "inputTokenCount": answer.input_tokens - 5,
        "cacheReadInputTokenCount": 5,
        "outputTokenCount": answer.output_tokens,
        "invocationLatency": 1,
        "firstByteLatency": 1,
    }
    encoded = (base64.b64encode(json.dumps(event).encode()).decode() for event in (*events, last))
    return amazon_events(("chunk", {"bytes": each}) for each in encoded)


def _read_titan(body, model):
    return plain_question(model, body["inputText"])


def _titan(request, answer):
    counted = {"inputTextTokenCount": answer.input_tokens}
    return {"embedding": VECTOR, "embeddingsByType": {"float": VECTOR}, **counted}


ENDPOINTS = [
    ScriptEndpoint("/model/(.+)/converse", _read, _converse),
    ScriptEndpoint("/model/(.+)/converse-stream", _read, _converse_stream),
    ScriptEndpoint("/model/(.*titan-embed.*)/invoke", _read_titan, _titan, charges="input"),
    ScriptEndpoint("/model/(.+)/invoke", read_messages, _invoke),
    ScriptEndpoint("/model/(.+)/invoke-with-response-stream", read_messages, _invoke_stream),
]
