"""A stream of any length costs bounded memory, and no guard seems to see what is cut off."""

import itertools
import json
import tracemalloc

import pytest

from otelhooks import HookDenied, add_hook
from otelhooks.core.dispatch import run_now
from otelhooks.core.values import MIB
from otelhooks.wire import gate, tap, turns
from otelhooks.wire.sessions import SocketSession
from tests.wire.streams import CHAT, delta, piece, sse

[PAGE] = sse(delta(content="x" * 50_000))
END = sse({**delta("stop"), "usage": {"prompt_tokens": 1, "completion_tokens": 2}}, b"[DONE]")


@pytest.fixture(autouse=True)
def small_caps(monkeypatch):
    monkeypatch.setattr(gate, "MAX_STREAM", MIB)
    monkeypatch.setattr(tap, "MAX_EVENT", MIB)


def length(response):
    return sum(map(len, response.iter_bytes()))


@pytest.mark.parametrize(
    ("event", "options", "has_lines"),
    [
        ("job_started", {}, True),
        ("job_started", {}, False),
        ("after_llm", {"observe": True}, True),
        ("after_llm", {"dry_run": True}, True),
        ("after_llm", {"dry_run": True}, False),
        ("before_tool", {}, True),
    ],
)
def test_a_long_stream_arrives_whole_in_flat_memory(answered, event, options, has_lines):
    add_hook(event, lambda _: None, **options)
    pieces = [PAGE] * 400 + END if has_lines else [b"x" * 50_000] * 400
    response = answered(*CHAT, pieces)
    tracemalloc.start()
    try:
        assert length(response) == sum(map(len, pieces))
        assert tracemalloc.get_traced_memory()[1] < 6 * MIB
    finally:
        tracemalloc.stop()


def test_an_observer_gets_the_start_and_the_tokens_and_is_told_of_the_cut(answered, heard):
    length(answered(*CHAT, [PAGE] * 100 + END))
    end = heard[-1]
    assert len(end.response) // MIB == 1
    assert end.output_tokens == 2
    assert end.truncated is True


@pytest.mark.parametrize("hold_stream", [False, True])
@pytest.mark.parametrize("endless", [PAGE, b"x" * 50_000], ids=["events", "one line"])
def test_an_endless_stream_is_denied_if_its_text_has_a_guard(answered, endless, hold_stream):
    add_hook("after_llm", lambda _: None, hold_stream=hold_stream)
    with pytest.raises(HookDenied, match="can't be shown"):
        length(answered(*CHAT, itertools.repeat(endless)))


def test_a_guarded_call_past_the_cut_is_denied(answered):
    add_hook("before_tool", lambda _: None)
    with pytest.raises(HookDenied, match="can't be shown"):
        length(answered(*CHAT, [PAGE] * 30 + sse(piece('{"a": 1}', "pay", id="1")) + END))


def live_session():
    session = SocketSession("127.0.0.1", "/v1/realtime?model=m")

    def send(**message):
        run_now(session.send(json.dumps(message), len, awaited=False))

    def receive(*messages):
        coming = map(json.dumps, messages)
        return run_now(session.receive(coming.__next__, awaited=False))

    return send, receive


def test_a_live_session_keeps_only_its_latest_prompts(heard, monkeypatch):
    monkeypatch.setattr(turns, "_MAX_PROMPT_BYTES", 25_000)
    send, receive = live_session()
    for letter in "abcd":
        content = [{"type": "input_text", "text": letter * 10_000}]
        item = {"type": "message", "role": "user", "content": content}
        send(type="conversation.item.create", item=item)
    receive({"type": "response.created", "response": {"id": "r", "status": "in_progress"}})
    receive({"type": "response.done", "response": {"id": "r", "status": "completed"}})
    assert [each["content"][0]["text"][0] for each in heard[-1].messages] == ["c", "d"]


def test_a_live_answer_that_is_too_long_for_its_guard_is_denied():
    add_hook("after_llm", lambda _: None, hold_stream=True)
    send, receive = live_session()
    send(type="response.create")
    text = {"type": "response.output_text.delta", "response_id": "r", "delta": "x" * 50_000}
    with pytest.raises(HookDenied, match="can't be shown"):
        receive(
            {"type": "response.created", "response": {"id": "r", "status": "in_progress"}},
            *[text] * 40,
            {"type": "response.done", "response": {"id": "r", "status": "completed"}},
        )
