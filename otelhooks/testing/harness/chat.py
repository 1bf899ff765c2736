"""The scripted model's wire format: OpenAI's Chat Completions."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from otelhooks.testing.harness.script import (
    ANSWER_TOOL,
    ScriptAnswer,
    ScriptCall,
    ScriptChoice,
    ScriptQuestion,
    ScriptTurn,
    text_of,
)

Json = dict[str, Any]


class ScriptStream(NamedTuple):
    content_type: str
    frames: list[bytes]


def data_events(events: Iterable[Json], *last: str, end: str = "\n\n") -> ScriptStream:
    lines = (*map(json.dumps, events), *last)
    return ScriptStream("text/event-stream", [f"data: {line}{end}".encode() for line in lines])


def read_messages(body: Json, model: str) -> ScriptQuestion:
    """It also reads Responses, Anthropic's Messages and Ollama's chat, which differ little."""
    said = body.get("messages") or body.get("input") or []
    turns = [ScriptTurn(True, said)] if isinstance(said, str) else list(map(_turn, said))
    tools = [tool.get("function", tool).get("name", "") for tool in body.get("tools") or ()]
    answers_by_tool = body.get("tool_choice") == "required" and ANSWER_TOOL in tools
    if answers_by_tool:
        turns = list(map(_observation_as_result, turns))
    return ScriptQuestion(model, turns, tools, body.get("n") or 1, answers_by_tool)


def _turn(message: Json) -> ScriptTurn:
    content = message.get("content")
    if message.get("role") == "tool" or message.get("type", "").endswith("_output"):
        return ScriptTurn(False, "", [text_of(message.get("output") or content)])
    parts = content if isinstance(content, list) else []
    results = [text_of(part["content"]) for part in parts if part.get("type") == "tool_result"]
    return ScriptTurn(message.get("role") == "user", text_of(content), results)


def _observation_as_result(turn: ScriptTurn) -> ScriptTurn:
    """An agent in the ReAct style, such as smolagents', sends results as the user's words."""
    if turn.is_users and turn.text.startswith(("Observation:", "Call id:", "Error:")):
        return ScriptTurn(False, "", [turn.text])
    return turn


def usage(input_tokens: int, output_tokens: int) -> dict[str, int]:
    counts = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}
    return {**counts, "total_tokens": input_tokens + output_tokens}


def completion(answer: ScriptAnswer, kind: str, choices: list[Json]) -> Json:
    head = {"id": answer.id, "object": kind, "created": 0, "model": answer.model}
    return {**head, "choices": choices, "usage": usage(answer.input_tokens, answer.output_tokens)}


def streamed(request: Json, whole: Json, each_choice: Iterable[Iterable[Json]]) -> ScriptStream:
    """The choices' pieces take turns, and the usage comes last, if it was asked for."""
    in_turn = itertools.chain(*itertools.zip_longest(*each_choice))
    chunks = [{**whole, "usage": None, "choices": [piece]} for piece in in_turn if piece]
    if (request.get("stream_options") or {}).get("include_usage"):
        chunks.append({**whole, "choices": []})
    return data_events(chunks, "[DONE]")


def write_chat(request: Json, answer: ScriptAnswer) -> Json | ScriptStream:
    numbered = list(enumerate(answer.choices))
    if request.get("stream"):
        whole = completion(answer, "chat.completion.chunk", [])
        return streamed(request, whole, itertools.starmap(_pieces, numbered))
    return completion(answer, "chat.completion", list(itertools.starmap(_choice, numbered)))


def _choice(index: int, choice: ScriptChoice) -> Json:
    message: Json = {"role": "assistant", "content": choice.text}
    if choice.calls:
        message["tool_calls"] = [_call(call, call.text) for call in choice.calls]
    return {"index": index, "message": message, "finish_reason": _finish_reason(choice)}


def _pieces(index: int, choice: ScriptChoice) -> Iterator[Json]:
    deltas: list[Json] = [{"role": "assistant", "content": None if choice.calls else ""}]
    deltas += [{"content": word} for word in choice.words()]
    for at, call in enumerate(choice.calls):
        parts = [_call(call, ""), *({"function": {"arguments": p}} for p in call.pieces())]
        deltas += [{"tool_calls": [{"index": at, **part}]} for part in parts]
    yield from ({"index": index, "delta": delta, "finish_reason": None} for delta in deltas)
    yield {"index": index, "delta": {}, "finish_reason": _finish_reason(choice)}


def _call(call: ScriptCall, arguments: str) -> Json:
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _finish_reason(choice: ScriptChoice) -> str:
    return "tool_calls" if choice.calls else "stop"
