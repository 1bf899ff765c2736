"""Ollama's own API. It streams unless it is told not to, and a call comes whole, with no id."""

from otelhooks.testing.harness.chat import read_messages
from otelhooks.testing.harness.model import ScriptEndpoint
from tests.support.model.openai import read_input
from tests.support.model.wire import VECTOR, json_lines, plain_question


def _lines(request, answer, holding):
    """`holding(text, calls)` gives the part of a line in which the two endpoints differ."""
    choice, head = answer.choices[0], {"model": answer.model, "created_at": "2025-01-01T00:00:00Z"}
    counts = {"prompt_eval_count": answer.input_tokens, "eval_count": answer.output_tokens}
    last = {**head, "done": True, "done_reason": "stop", "total_duration": 1, **counts}
    if request.body.get("stream") is False:
        return last | holding(choice.text or "", choice.calls)
    pieces = [holding(word, []) for word in choice.words()]
    pieces += [holding("", [call]) for call in choice.calls]
    return json_lines([*({**head, **p, "done": False} for p in pieces), last | holding("", [])])


def _message(text, calls):
    listed = [{"function": {"name": call.name, "arguments": call.arguments}} for call in calls]
    called = {"tool_calls": listed} if calls else {}
    return {"message": {"role": "assistant", "content": text, **called}}


def _chat(request, answer):
    return _lines(request, answer, _message)


def _read_prompt(body, model):
    return plain_question(model, body["prompt"])


def _generate(request, answer):
    return _lines(request, answer, lambda text, _: {"response": text})


def _embed(request, answer):
    vectors = [VECTOR for _ in request.question.turns]
    return {"model": answer.model, "embeddings": vectors, "prompt_eval_count": answer.input_tokens}


def _embed_one(request, answer):
    return {"embedding": VECTOR}


ENDPOINTS = [
    ScriptEndpoint("/api/chat", read_messages, _chat),
    ScriptEndpoint("/api/generate", _read_prompt, _generate),
    ScriptEndpoint("/api/embed", read_input, _embed, charges="input"),
    ScriptEndpoint("/api/embeddings", _read_prompt, _embed_one, charges=""),
]
