"""Anthropic's Messages, at its own address and on Vertex. Five input tokens come from the cache."""

from otelhooks.testing.harness.chat import read_messages
from otelhooks.testing.harness.model import ScriptEndpoint
from tests.support.model.wire import named_events


def message(answer):
    choice = answer.choices[0]
    uses = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in choice.calls
    ]
    counts = {"input_tokens": answer.input_tokens - 5, "cache_read_input_tokens": 5}
    return {
        "id": answer.id,
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": uses or [{"type": "text", "text": choice.text}],
        "stop_reason": "tool_use" if uses else "end_turn",
        "stop_sequence": None,
        "usage": {**counts, "output_tokens": answer.output_tokens},
    }


def events(answer):
    whole, choice = message(answer), answer.choices[0]
    so_far = {"content": [], "stop_reason": None, "usage": {**whole["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": whole | so_far}
    for index, block in enumerate(whole["content"]):
        if choice.calls:
            empty, pieces = {"input": {}}, ["", *choice.calls[index].pieces()]
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        else:
            empty, deltas = (
                {"text": ""},
                [{"type": "text_delta", "text": w} for w in choice.words()],
            )
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    usage = {"output_tokens": answer.output_tokens}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def _create(request, answer):
    if not request.body.get("stream"):
        return message(answer)
    first, *rest = events(answer)
    return named_events([first, {"type": "ping"}, *rest])


def _count(request, answer):
    return {"input_tokens": answer.input_tokens}


ENDPOINTS = [
    ScriptEndpoint("/messages", read_messages, _create),
    ScriptEndpoint("/(?:messages/count_tokens|count-tokens:rawPredict)", read_messages, _count, ""),
    ScriptEndpoint("/models/([^/]+):(?:rawPredict|streamRawPredict)", read_messages, _create),
]
