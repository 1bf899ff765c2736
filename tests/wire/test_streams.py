"""Streams as providers really send them, and what of them reaches a reader before a guard."""

import gzip
import json
import zlib
from contextlib import suppress
from itertools import islice, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otelhooks import HookDenied, add_hook, get_default_registry
from tests.wire.streams import CHAT, GEMINI, WORDS, delta, item, part, piece, sse

TWO_CALLS = [("a", {"x": 1}), ("b", {"y": 2})]


@pytest.mark.parametrize(
    ("request_", "events", "calls"),
    [
        (
            CHAT,
            [
                piece("", "a", index=0, id="1"),
                piece("", "b", index=1, id="2"),
                piece('{"y"', index=1),
                piece('{"x": 1}', index=0),
                piece(": 2}", index=1),
            ],
            TWO_CALLS,
        ),
        (
            CHAT,
            [piece('{"x": 1}', "a", index=0, id="1"), piece('{"y": 2}', "b", index=0, id="2")],
            TWO_CALLS,
        ),
        (CHAT, [piece('{"x":', "a", id="1"), piece("1}"), piece({"y": 2}, "b", id="2")], TWO_CALLS),
        (
            CHAT,
            [piece('{"x":', "a", index=0, id="1"), piece("1}", "a", index=0, id="1")],
            TWO_CALLS[:1],
        ),
        (
            CHAT,
            [delta(function_call={"name": "a"}), delta(function_call={"arguments": '{"x":1}'})],
            TWO_CALLS[:1],
        ),
        (
            CHAT,
            [piece("", "a", id="1"), piece('{"x":', id="2"), piece("1}", id="3")],
            TWO_CALLS[:1],
        ),
        (CHAT, [piece('{"x": 1}', "a", id=""), piece('{"y": 2}', "b", id="")], TWO_CALLS),
        (CHAT, [piece('{"x": 1}', "a"), piece('{"x": 1}', "a")], TWO_CALLS[:1] * 2),
        (CHAT, [piece("", "wi", id="1"), piece("", "pe"), piece("{}")], [("wipe", {})]),
        (CHAT, [piece('{"x": "1\n2"}', "a", id="1")], [("a", {"x": "1\n2"})]),
        (
            ("/v1/responses", {"model": "m"}),
            [
                {"type": "response.output_item.added", "item": item("1", "")},
                {"type": "response.function_call_arguments.delta", "item_id": "2", "delta": "{"},
                {"type": "response.completed", "response": {"output": [item("3", '{"x": 1}')]}},
            ],
            TWO_CALLS[:1],
        ),
        (
            GEMINI,
            [
                part(functionCall={"name": "a", "willContinue": True}),
                *(
                    part(functionCall={"partialArgs": [value], "willContinue": True})
                    for value in (
                        {"jsonPath": "$.to[0].name", "stringValue": "A"},
                        {"jsonPath": "$.to[0].name", "stringValue": "nn"},
                        {"jsonPath": "$.n", "numberValue": 2},
                    )
                ),
                part(functionCall={}),
            ],
            [("a", {"to": [{"name": "Ann"}], "n": 2})],
        ),
    ],
    ids=[
        "interleaved",
        "one index for all",
        "no index",
        "repeated name",
        "legacy",
        "a new id for each piece",
        "no ids",
        "no ids, one name",
        "a name in pieces",
        "a raw line break",
        "a new item id for each event",
        "value by value",
    ],
)
def test_calls_are_put_together_however_they_are_streamed(answered, request_, events, calls):
    seen = []
    add_hook("after_llm", lambda answer: seen.extend(answer.tool_calls))
    answered(*request_, sse(*events)).read()
    assert [(call["name"], call["arguments"]) for call in seen] == calls


@given(st.sets(st.integers(1, 400)), st.sampled_from([b"\n", b"\r\n", b"\r"]), st.booleans())
def test_wherever_the_network_cuts_it_the_reader_gets_the_same_bytes(answered, cuts, end, observe):
    get_default_registry().clear()
    add_hook("before_llm", lambda _: None)
    seen = []
    add_hook("after_llm", lambda answer: seen.append(answer.response), observe=observe)
    spread = b'event: x\ndata: {"choices":\ndata: [{"delta": {"content": "zero "}}]}\n\n'
    whole = b"".join([b": keep alive\n\n", spread, *WORDS]).replace(b"\n", end)
    edges = [0, *sorted(cuts), None]
    pieces = [whole[start:stop] for start, stop in pairwise(edges)]
    assert answered(*CHAT, pieces).read() == whole
    assert seen == ["zero one twö"]


@pytest.mark.parametrize(
    ("encoding", "pieces"),
    [
        ("gzip", [gzip.compress(each) for each in WORDS]),
        ("deflate", [zlib.compress(b"".join(WORDS), wbits=-zlib.MAX_WBITS)]),
        ("deflate, gzip", [gzip.compress(zlib.compress(b"".join(WORDS)))]),
    ],
    ids=["piece by piece", "with no header", "twice"],
)
def test_the_guard_and_the_reader_get_all_of_a_compressed_stream(answered, encoding, pieces):
    seen = []
    add_hook("after_llm", lambda answer: seen.append(answer.response))
    assert answered(*CHAT, pieces, encoding=encoding).read() == b"".join(WORDS)
    assert seen == ["one twö"]


def test_a_dry_run_neither_converts_a_call_nor_refuses_an_answer(answered, internal_errors):
    add_hook("before_tool", lambda _: False, dry_run=True)
    tool = {"function": {"name": "a", "parameters": {"properties": {"x": {"type": "integer"}}}}}
    events = sse(piece('{"x": "1"}', "a", id="1"), {"choices": ["unreadable"]})
    assert answered(CHAT[0], {**CHAT[1], "tools": [tool]}, events).read() == b"".join(events)
    internal_errors.pop()


def test_another_services_response_is_not_taken_for_a_models(answered):
    add_hook("after_llm", lambda _: False)
    record = b'{"id": "resp_1", "status": "completed"}'
    assert answered("/responses/resp_1/cancel", {}, [record], "application/json").read() == record


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_an_observer_hears_of_the_end_before_the_reader_gets_it(answered, heard, kind):
    *_, last = pieces = [kind(each) for each in WORDS]
    stream = iter(answered(*CHAT, pieces).stream)
    assert [next(stream) for _ in WORDS[:-1]] == WORDS[:-1]
    assert heard[-1].event_name == "before_llm"
    assert next(stream) is last
    assert heard[-1].response == "one twö"
    assert list(stream) == []


def test_lines_that_are_no_json_do_not_pile_up(answered):
    add_hook("after_llm", lambda _: None)
    lines = [b"data: plain text\n"] * 2
    assert list(answered(*CHAT, lines).iter_bytes()) == lines


def read_until_denied(response):
    read = []
    with pytest.raises(HookDenied):
        read.extend(response.iter_bytes())
    return b"".join(read)


def test_a_denied_stream_gives_its_text_but_never_its_end(answered, telemetry):
    add_hook("after_llm", lambda _: False)
    assert read_until_denied(answered(*CHAT, WORDS)) == b"".join(WORDS[:2])
    assert telemetry.span("chat").outcome == "deny"


def test_a_reader_sees_no_piece_of_a_denied_call(answered):
    add_hook("before_tool", lambda _: False, matcher="wipe")
    events = sse(delta(content="one "), piece("{}", "wipe", id="1"), delta("tool_calls"))
    assert read_until_denied(answered(*CHAT, events)) == events[0]


def test_each_choice_of_a_held_stream_is_asked_about_and_rewritten(answered):
    add_hook("after_llm", lambda a: setattr(a, "response", a.response.upper()), hold_stream=True)
    events = [delta(index=n, content=text) for n, text in ((0, "a"), (1, "b"), (0, "c"), (1, "d"))]
    lines = filter(None, answered(*CHAT, sse(*events)).iter_lines())
    choices = [json.loads(line.removeprefix("data: "))["choices"][0] for line in lines]
    assert [c["delta"]["content"] for c in choices] == ["AC", "BD", "", ""]


def test_a_change_to_a_stream_that_is_not_held_is_loud(answered, warnings_logged):
    add_hook("after_llm", lambda answer: setattr(answer, "response", "other"))
    assert answered(*CHAT, WORDS).read() == b"".join(WORDS)
    assert "changed response on after_llm" in warnings_logged()[0]


def test_a_stream_under_the_wrong_content_type_is_still_guarded(answered):
    add_hook("after_llm", lambda answer: "twö" not in answer.response)
    with pytest.raises(HookDenied):
        answered(*CHAT, WORDS, "application/json")


def test_an_answer_that_we_cannot_read_passes_only_if_it_is_not_guarded(answered, internal_errors):
    odd = sse({"choices": ["a string, where an object belongs"]})
    add_hook("before_llm", lambda _: None)
    assert answered(*CHAT, odd).read() == odd[0]
    assert isinstance(internal_errors.pop(), AttributeError)
    add_hook("after_llm", lambda _: None)
    assert read_until_denied(answered(*CHAT, odd)) == b""


def test_a_stream_ends_as_cancelled_if_it_is_left_and_as_an_error_if_it_breaks(answered, telemetry):
    def breaking():
        yield WORDS[0]
        raise ConnectionError

    add_hook("before_llm", lambda _: None)
    left = answered(*CHAT, WORDS)
    next(left.iter_bytes())
    left.close()
    with suppress(ConnectionError):
        answered(*CHAT, breaking()).read()
    assert [span.outcome for span in telemetry.spans("chat")] == ["cancelled", "error"]


@pytest.mark.parametrize("options", [{"event": "after_tool"}, {"observe": True}])
def test_hold_stream_is_refused_where_it_would_hold_nothing(options):
    with pytest.raises(ValueError, match="hold_stream is for a guard on after_llm"):
        add_hook(**{"event": "after_llm", **options}, callback=print, hold_stream=True)


@pytest.mark.parametrize("is_heard", [False, True])
def test_a_long_stream_has_its_tokens_and_for_a_listener_all_its_text(
    answered, telemetry, is_heard
):
    texts = []
    add_hook("before_llm", lambda _: None)
    if is_heard:
        add_hook("after_llm", lambda answer: texts.append(answer.response), observe=True)
    counts = {"usage": {"prompt_tokens": 7, "completion_tokens": 3000}}
    events = sse(*[delta(content="a")] * 3000, delta("length"), counts, b"[DONE]")
    chunks = answered(*CHAT, events).iter_bytes()
    assert list(islice(chunks, len(events))) == events  # As a client does, it stops at the last.
    assert telemetry.tokens() == (7, 3000)
    assert telemetry.span("chat").attributes["gen_ai.response.finish_reasons"] == ["length"]
    assert texts == ["a" * 3000] * is_heard
