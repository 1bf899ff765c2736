"""Which requests are a model's, and what is read of them."""

import copy
import json
import pickle

import httpx2
import pytest

from otelhooks import HookDenied, add_hook, operation
from otelhooks.wire import bodies

SAID = [{"role": "user", "content": "hi"}]
CHAT = "/v1/chat/completions"


@pytest.fixture
def post(answered):
    def send(path, **body):
        answered(path, body, [b"{}"], "application/json").read()
        return answered.arrived[-1]

    return send


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/channels/1/messages", {"text": "hi"}),
        ("/messages", {"messages": SAID}),
        ("/surveys/7/responses", {"input": "yes"}),
        ("/api/generate", {"model": "Tesla 3"}),
        ("/orders", {"model": "m", "messages": SAID}),
    ],
)
def test_another_services_request_is_left_alone(post, path, body):
    add_hook("before_llm", lambda _: False)
    assert post(path, **body) == body


@pytest.mark.parametrize("filler", ["", "x" * 10_000], ids=["short", "long"])
@pytest.mark.parametrize("text", ["half a pair \ud83d", "nul \0"])
def test_no_text_makes_a_request_unreadable(text, filler):
    body = json.dumps({"messages": [{"content": filler + text}], "model": "m"}).encode()
    assert bodies.settings_in(body)["model"] == "m"


def test_the_conversation_is_parsed_only_for_a_hook_that_reads_it(post, telemetry, monkeypatch):
    parsed, parse = [], bodies.parsed
    monkeypatch.setattr(bodies, "parsed", lambda body: parsed.append(body) or parse(body))
    long = [{"role": "user", "content": "words " * 1000}]
    add_hook("*_llm", lambda request: request.model == "m")
    add_hook("*", lambda _: None, observe=True)
    post(CHAT, model="m", messages=long)
    assert parsed == []
    assert telemetry.span("chat").name == "chat m"
    add_hook("before_llm", lambda request: request.messages == long)
    post(CHAT, model="m", messages=long)
    assert parsed


def test_a_payload_that_was_never_read_can_be_copied_and_pickled(post):
    kept = []
    add_hook("before_llm", kept.append)
    post(CHAT, model="m", messages=SAID)
    twins = (copy.deepcopy(kept[0]), pickle.loads(pickle.dumps(kept[0])))
    assert [(twin.messages, twin.to_dict()["prompt"]) for twin in twins] == [(SAID, "hi")] * 2


def test_changes_go_where_each_format_keeps_them(post):
    @add_hook("before_llm")
    def edit(request):
        request.system_prompt, request.max_tokens, request.prompt = "Be brief", 9, "bye"

    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    said = [{"role": "user", "content": [image, {"type": "text", "text": "hi"}]}]
    assert post(CHAT, model="m", messages=said, max_completion_tokens=99) == {
        "model": "m",
        "max_completion_tokens": 9,
        "messages": [
            {"role": "system", "content": "Be brief"},
            {"role": "user", "content": [image, {"type": "text", "text": "bye"}]},
        ],
    }
    assert post("/v1beta/models/m:generateContent", contents=[{"parts": [{"text": "hi"}]}]) == {
        "contents": [{"parts": [{"text": "bye"}]}],
        "generationConfig": {"maxOutputTokens": 9},
        "systemInstruction": {"parts": [{"text": "Be brief"}]},
    }


def test_a_guard_that_is_meant_for_chats_does_not_break_embeddings(post):
    @add_hook("before_llm")
    def edit(request):
        request.system_prompt, request.max_tokens, request.temperature = "Be brief", 9, 0

    assert post("/v1/embeddings", model="m", input=["a"]) == {"model": "m", "input": ["a"]}


def test_a_request_is_not_sent_if_a_change_to_its_text_has_no_place(post, answered):
    add_hook("before_llm", lambda request: setattr(request, "prompt", "[redacted]"))
    with pytest.raises(HookDenied, match="can't be made"):
        post("/v1/embeddings", model="m", input=["a", "b"])
    assert answered.arrived == []


def test_a_prompt_that_is_only_counted_is_guarded_but_is_no_chat(post, telemetry):
    add_hook("before_llm", lambda request: setattr(request, "prompt", request.operation))
    sent = post("/v1/messages/count_tokens", model="m", messages=SAID)
    assert sent["messages"][0]["content"] == "other"
    assert telemetry.spans("chat") == []


@pytest.mark.parametrize(
    ("sent", "asked"),
    [({}, ["m"]), ({"model": "other"}, ["m", "other"]), ({"messages": SAID * 2}, ["m", "m"])],
    ids=["the same", "another model", "more messages"],
)
def test_inside_our_operation_guards_are_asked_again_if_it_sends_more(post, heard, sent, asked):
    models = []
    add_hook("before_llm", lambda request: models.append(request.model))
    with operation("llm", model="m", prompt="hi"):
        post(CHAT, **{"model": "m", "messages": SAID, **sent})
    assert models == asked
    assert [event.event_name for event in heard] == ["before_llm", "after_llm"]


@pytest.mark.parametrize(
    ("source", "is_wrapped"),
    [
        ("pass", False),
        ("otelhooks.add_hook('*', print, observe=True)", False),
        ("otelhooks.add_hook('before_tool', print)", True),
        ("import openai", True),
    ],
)
def test_http_clients_are_wrapped_only_for_a_guard_or_a_model_client(programs, source, is_wrapped):
    check = "print(hasattr(httpx2.Client._send_single_request, '__wrapped__'))"
    done = programs.run(f"import httpx2, otelhooks\n{source}\n{check}")
    assert done.stdout == f"{is_wrapped}\n"


def test_a_body_that_is_streamed_past_a_guard_is_loud(warnings_logged):
    add_hook("before_llm", lambda _: False)
    client = httpx2.Client(transport=httpx2.BaseTransport())
    client._transport.handle_request = lambda _: httpx2.Response(200)
    headers = {"content-type": "application/json"}
    client.post(f"http://127.0.0.1{CHAT}", content=iter([b"{}"]), headers=headers)
    assert "streams its body" in warnings_logged()[0]
