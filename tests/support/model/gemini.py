"""Gemini, at its own address and on Vertex. Two output tokens go on thinking."""

import json

from otelhooks.testing.harness.chat import ScriptStream, data_events
from otelhooks.testing.harness.model import ScriptEndpoint
from otelhooks.testing.harness.script import ScriptQuestion, ScriptTurn, text_of
from tests.support.model.wire import VECTOR, listed, plain_question


def _either(value, name, other_spelling):
    """Google's JSON may spell each name in camel case or in snake case."""
    return value.get(name) or value.get(other_spelling)


def _read(body, model):
    offered = listed(body.get("tools") or [])
    groups = [_either(t, "functionDeclarations", "function_declarations") or () for t in offered]
    tools = [function["name"] for group in groups for function in group]
    config = _either(body, "generationConfig", "generation_config") or {}
    choices = _either(config, "candidateCount", "candidate_count") or 1
    return ScriptQuestion(model, list(map(_turn, listed(body["contents"]))), tools, choices)


def _turn(content):
    parts = listed(content["parts"])
    answered = filter(None, (_either(p, "functionResponse", "function_response") for p in parts))
    results = ["; ".join(map(str, each["response"].values())) for each in answered]
    return ScriptTurn(content.get("role", "user") == "user", text_of(parts), results)


def _parts(choice, texts):
    """A call comes whole, and has no id."""
    calls = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in choice.calls]
    return calls or [{"text": text} for text in texts]


def _response(answer, parts_of_each_choice, is_last=True):
    ending = {"finishReason": "STOP"} if is_last else {}
    candidates = [
        {"content": {"role": "model", "parts": parts}, "index": index, **ending}
        for index, parts in enumerate(parts_of_each_choice)
    ]
    usage = {"promptTokenCount": answer.input_tokens, "totalTokenCount": answer.input_tokens}
    if is_last:
        usage |= {"candidatesTokenCount": answer.output_tokens - 2, "thoughtsTokenCount": 2}
        usage["totalTokenCount"] += answer.output_tokens
    about = {"modelVersion": answer.model, "responseId": answer.id}
    return {"candidates": candidates, "usageMetadata": usage, **about}


def _generate(request, answer):
    return _response(answer, [_parts(choice, [choice.text]) for choice in answer.choices])


def _stream(request, answer):
    parts = [_parts(choice, choice.words()) for choice in answer.choices]
    length = max(map(len, parts))
    chunks = [
        _response(answer, [each[at : at + 1] or [{"text": ""}] for each in parts], at == length - 1)
        for at in range(length)
    ]
    if "alt=sse" in request.path:
        return data_events(chunks, end="\r\n\r\n")
    # Otherwise it is one JSON array, which arrives an item at a time.
    first, *rest = (json.dumps(chunk, indent=2) for chunk in chunks)
    frames = [f"[{first}", *(f"\n,\r\n{item}" for item in rest), "\n]"]
    return ScriptStream("application/json", [frame.encode() for frame in frames])


def _read_contents(body, model):
    requests = body.get("requests", [body])
    return plain_question(model, *(text_of(each["content"]["parts"]) for each in requests))


def _embed(request, answer):
    if "requests" not in request.body:
        return {"embedding": {"values": VECTOR}}
    return {"embeddings": [{"values": VECTOR} for _ in request.question.turns]}


def _count(request, answer):
    return {"totalTokens": answer.input_tokens}


ENDPOINTS = [
    ScriptEndpoint("/models/([^/]+):generateContent", _read, _generate),
    ScriptEndpoint("/models/([^/]+):streamGenerateContent", _read, _stream),
    ScriptEndpoint("/models/([^/]+):countTokens", _read, _count, charges=""),
    ScriptEndpoint(
        "/models/([^/]+):(?:embedContent|batchEmbedContents)", _read_contents, _embed, ""
    ),
]
