"""Chat Completions, text completions and embeddings."""

import base64
import itertools
import struct

from tests.support.model.script import Question, Turn, listed, plain_question, text_of
from tests.support.model.wire import VECTOR, Endpoint, data_events


def read_messages(body, model):
    """Responses, Anthropic's Messages and Ollama's chat differ too little to need their own."""
    said = body.get("messages") or body.get("input") or []
    turns = [Turn(True, said)] if isinstance(said, str) else list(map(_turn, said))
    tools = [tool.get("function", tool).get("name", "") for tool in body.get("tools") or ()]
    return Question(model, turns, tools, body.get("n") or 1)


def _turn(message):
    content = message.get("content")
    if message.get("role") == "tool" or message.get("type", "").endswith("_output"):
        return Turn(False, "", [text_of(message.get("output") or content)])
    parts = content if isinstance(content, list) else []
    results = [text_of(part["content"]) for part in parts if part.get("type") == "tool_result"]
    return Turn(message.get("role") == "user", text_of(content), results)


def usage(input_tokens, output_tokens):
    counts = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}
    return {**counts, "total_tokens": input_tokens + output_tokens}


def _whole(answer, kind, choices):
    head = {"id": answer.id, "object": kind, "created": 0, "model": answer.model}
    return {**head, "choices": choices, "usage": usage(answer.input_tokens, answer.output_tokens)}


def _streamed(request, whole, pieces_of_each_choice):
    """The choices take turns, and the usage comes last, if it was asked for."""
    in_turn = itertools.chain(*itertools.zip_longest(*pieces_of_each_choice))
    chunks = [{**whole, "usage": None, "choices": [piece]} for piece in in_turn if piece]
    if (request.body.get("stream_options") or {}).get("include_usage"):
        chunks.append({**whole, "choices": []})
    return data_events(chunks, "[DONE]")


def _chat(request, answer):
    numbered = list(enumerate(answer.choices))
    if request.body.get("stream"):
        whole = _whole(answer, "chat.completion.chunk", [])
        return _streamed(request, whole, itertools.starmap(_chat_pieces, numbered))
    return _whole(answer, "chat.completion", list(itertools.starmap(_chat_choice, numbered)))


def _chat_choice(index, choice):
    message = {"role": "assistant", "content": choice.text}
    if choice.calls:
        message["tool_calls"] = [_call(call, call.text) for call in choice.calls]
    return {"index": index, "message": message, "finish_reason": _finish_reason(choice)}


def _chat_pieces(index, choice):
    deltas = [{"role": "assistant", "content": None if choice.calls else ""}]
    deltas += [{"content": word} for word in choice.words()]
    for at, call in enumerate(choice.calls):
        parts = [_call(call, ""), *({"function": {"arguments": p}} for p in call.pieces())]
        deltas += [{"tool_calls": [{"index": at, **part}]} for part in parts]
    yield from ({"index": index, "delta": delta, "finish_reason": None} for delta in deltas)
    yield {"index": index, "delta": {}, "finish_reason": _finish_reason(choice)}


def _call(call, arguments):
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _finish_reason(choice):
    return "tool_calls" if choice.calls else "stop"


def _read_text(body, model):
    return plain_question(model, *listed(body["prompt"]))._replace(choices=body.get("n") or 1)


def _text(request, answer):
    def piece(index, text, finish_reason=None):
        return {"index": index, "text": text, "logprobs": None, "finish_reason": finish_reason}

    numbered = list(enumerate(answer.choices))
    whole = _whole(answer, "text_completion", [piece(i, c.text, "stop") for i, c in numbered])
    if not request.body.get("stream"):
        return whole
    pieces = [[*(piece(i, w) for w in c.words()), piece(i, "", "stop")] for i, c in numbered]
    return _streamed(request, whole, pieces)


def read_input(body, model):
    return plain_question(model, *listed(body["input"]))


def _embeddings(request, answer):
    vector = VECTOR
    if request.body.get("encoding_format") == "base64":
        vector = base64.b64encode(struct.pack(f"<{len(VECTOR)}f", *VECTOR)).decode()
    indexes = range(len(request.question.turns))
    data = [{"object": "embedding", "index": index, "embedding": vector} for index in indexes]
    counts = dict.fromkeys(("prompt_tokens", "total_tokens"), answer.input_tokens)
    return {"object": "list", "model": answer.model, "data": data, "usage": counts}


ENDPOINTS = [
    Endpoint("/chat/completions", read_messages, _chat),
    Endpoint("/completions", _read_text, _text),
    Endpoint("(?<!/api)/embeddings", read_input, _embeddings, charges="input"),
]
