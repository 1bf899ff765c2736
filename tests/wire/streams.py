"""Requests, and the events of streamed answers, as providers send them."""

import json

CHAT = "/v1/chat/completions", {"model": "m", "messages": [], "stream": True}
GEMINI = "/v1beta/models/m:streamGenerateContent", {"contents": []}


def sse(*events):
    return [
        b"data: %s\n\n" % (e if isinstance(e, bytes) else json.dumps(e).encode()) for e in events
    ]


def delta(finish_reason=None, index=0, **said):
    return {"choices": [{"index": index, "delta": said, "finish_reason": finish_reason}]}


def piece(arguments, name=None, **ids):
    return delta(tool_calls=[{**ids, "function": {"name": name, "arguments": arguments}}])


def item(item_id, arguments):
    call = {"type": "function_call", "call_id": "c", "name": "a"}
    return {**call, "id": item_id, "arguments": arguments}


def part(**given):
    return {"candidates": [{"content": {"parts": [given]}}]}


WORDS = sse(delta(content="one "), delta(content="twö"), delta("stop"), b"[DONE]")
