"""OpenAI's Responses."""

from otelhooks.testing.harness.chat import read_messages
from otelhooks.testing.harness.model import ScriptEndpoint
from tests.support.model.wire import named_events


def finished(request, answer, is_streamed):
    """The response once it is done: at once, or when a background one is retrieved."""
    choice = answer.choices[0]
    output = list(map(_call, choice.calls)) or [_message(choice.text)]
    response = {**_begun(request, answer), "status": "completed", "output": output}
    response["usage"] = _usage(answer)
    if "collapse" in request.question.prompt:
        error = {"code": "server_error", "message": "private failure"}
        response |= {"status": "failed", "error": error, "output": []}
    if not is_streamed:
        return response
    events = enumerate(_events(_begun(request, answer), response, choice))
    return named_events({**event, "sequence_number": number} for number, event in events)


def _create(request, answer):
    is_streamed = request.body.get("stream")
    if request.body.get("background") and not is_streamed:
        return {**_begun(request, answer), "status": "queued"}
    return finished(request, answer, is_streamed)


def _begun(request, answer):
    return {
        "id": f"resp_{answer.id}",
        "object": "response",
        "created_at": 0,
        "model": answer.model,
        "background": bool(request.body.get("background")),
        "status": "in_progress",
        "error": None,
        "output": [],
        "usage": None,
    }


def _usage(answer):
    return {
        "input_tokens": answer.input_tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": answer.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": answer.input_tokens + answer.output_tokens,
    }


def _message(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    about = {"id": "m", "role": "assistant", "status": "completed"}
    return {"type": "message", **about, "content": content}


def _call(call):
    about = {"id": f"fc_{call.id}", "call_id": call.id, "status": "completed"}
    return {"type": "function_call", **about, "name": call.name, "arguments": call.text}


def _events(begun, response, choice):
    yield {"type": "response.created", "response": begun}
    yield {"type": "response.in_progress", "response": begun}
    for index, item in enumerate(response["output"]):
        if choice.calls:
            empty, inner = {"arguments": ""}, _call_events(choice.calls[index])
        else:
            empty, inner = {"content": []}, _text_events(choice, *item["content"])
        at, added = {"output_index": index}, {**item, **empty, "status": "in_progress"}
        yield {"type": "response.output_item.added", **at, "item": added}
        yield from ({**event, **at, "item_id": item["id"]} for event in inner)
        yield {"type": "response.output_item.done", **at, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}


def _text_events(choice, part):
    at = {"content_index": 0}
    yield {"type": "response.content_part.added", **at, "part": {**part, "text": ""}}
    for word in choice.words():
        yield {"type": "response.output_text.delta", **at, "delta": word, "logprobs": []}
    yield {"type": "response.output_text.done", **at, "text": choice.text, "logprobs": []}
    yield {"type": "response.content_part.done", **at, "part": part}


def _call_events(call):
    kind = "response.function_call_arguments"
    yield from ({"type": f"{kind}.delta", "delta": piece} for piece in call.pieces())
    yield {"type": f"{kind}.done", "name": call.name, "arguments": call.text}


def _compact(request, answer):
    """The user's messages are kept, and the rest becomes one opaque item."""
    said = [turn.text for turn in request.question.turns if turn.is_users]
    about = {"type": "message", "id": "m", "role": "user", "status": "completed"}
    output = [{**about, "content": [{"type": "input_text", "text": text}]} for text in said]
    output.append({"type": "compaction", "id": "c", "encrypted_content": "opaque"})
    head = {"id": f"resp_{answer.id}", "object": "response.compaction", "created_at": 0}
    return {**head, "output": output, "usage": _usage(answer)}


def _count(request, answer):
    return {"object": "response.input_tokens", "input_tokens": answer.input_tokens}


ENDPOINTS = [
    ScriptEndpoint("/responses", read_messages, _create),
    ScriptEndpoint("/responses/compact", read_messages, _compact),
    ScriptEndpoint("/responses/input_tokens", read_messages, _count, charges=""),
]
