"""A framework's model seam asks the guards only where no request is seen below it."""

import asyncio

import httpx2
import pytest

from otelhooks import HookDenied, add_hook
from otelhooks.kit import ModelRequest
from otelhooks.operations.streams import MAX_HELD
from tests.support.model import Model


class Seam(ModelRequest):
    source = "framework"

    def route(self):
        return self.instance.route

    def fields(self):
        return self.request("as the seam sees it", None, [{"role": "user", "content": "hi"}])

    def returned(self, result):
        self.set(response=result)

    def chunk(self, chunk):
        self.set(response=self.results.get("response", "") + chunk)


class Listed(Seam):
    sent_by_clients = ("listed",)


@pytest.fixture
def call(request):
    """Calls a model of a class of its own, since what we learn is kept for each class."""
    instance = type("SomeModel", (), {"route": "listed"})()
    return lambda wrapper, function: wrapper(function, instance, (), {})


@pytest.fixture
def over_http():
    def send():
        body = {"model": "as sent", "messages": [{"role": "user", "content": "hi"}]}
        answer = httpx2.post(f"{model.url}/v1/chat/completions", json=body).json()
        return answer["choices"][0]["message"]["content"]

    with Model() as model:
        yield send


@pytest.fixture
def asked():
    models = []
    add_hook("before_llm", lambda request: models.append(request.model))
    return models


def test_a_listed_model_is_asked_about_only_as_it_sends(call, over_http, asked, telemetry):
    call(Listed.sync, over_http)
    assert (asked, telemetry.span("chat").name) == (["as sent"], "chat as sent")


def test_a_request_is_seen_in_a_task_that_was_started_before_a_preamble(
    call, over_http, asked, warnings_logged
):
    class WithPreamble(Listed):
        def is_preamble(self, chunk):
            return chunk == "start"

    async def send():
        return over_http()

    async def stream():
        sending = asyncio.create_task(send())
        yield "start"
        yield await sending

    async def read():
        return [chunk async for chunk in call(WithPreamble.async_generator, stream)]

    asyncio.run(read())
    assert asked == ["as sent"]
    assert warnings_logged() == []


def test_an_unknown_model_is_asked_about_at_the_seam_until_it_is_seen_to_send(
    call, over_http, asked, telemetry
):
    for _ in range(2):
        call(Seam.sync, over_http)
    assert asked == ["as the seam sees it", "as sent", "as sent"]
    assert len(telemetry.spans("chat")) == len(telemetry.events("after_llm")) == 2


def test_a_model_that_only_consults_another_stays_guarded_at_the_seam(call, over_http, asked):
    for _ in range(2):
        call(Seam.sync, lambda: over_http() and "its own answer")
    assert asked.count("as the seam sees it") == 2


def test_a_listed_model_that_sends_unseen_is_loud_and_then_stopped(
    call, telemetry, warnings_logged
):
    ran = []
    add_hook("before_llm", lambda _: False)
    for _ in range(2):
        with pytest.raises(HookDenied):
            call(Listed.sync, lambda: ran.append(1))
    assert (ran, telemetry.count("otelhooks.unguarded")) == ([1], 1)
    assert "asked too late" in warnings_logged()[0]


@pytest.mark.parametrize(("hold_stream", "read"), [(False, ["a", "b"]), (True, [])])
@pytest.mark.parametrize("way", ["sync", "async"])
def test_a_local_models_denied_stream_ends_in_the_denial(call, way, hold_stream, read):
    chunks = []

    async def words():
        yield "a"
        yield "b"

    async def read_async():
        async for chunk in call(Seam.async_generator, words):
            chunks.append(chunk)

    add_hook("after_llm", lambda answer: answer.response != "ab", hold_stream=hold_stream)
    with pytest.raises(HookDenied):
        if way == "async":
            asyncio.run(read_async())
        else:
            chunks.extend(call(Seam.generator, lambda: (word for word in "ab")))
    assert chunks == read


@pytest.mark.parametrize("way", ["sync", "async"])
def test_an_endless_stream_that_is_held_for_a_guard_is_denied(call, way, heard):
    page = "x" * (MAX_HELD // 8)

    class Unjoined(Seam):
        def chunk(self, chunk):
            pass

    async def pages():
        while True:
            yield page

    async def read_async():
        await anext(call(Unjoined.async_generator, pages))

    add_hook("after_llm", lambda _: None, hold_stream=True)
    with pytest.raises(HookDenied, match="too long to hold"):
        if way == "async":
            asyncio.run(read_async())
        else:
            next(call(Unjoined.generator, lambda: (page for _ in iter(int, 1))))
    assert (heard[-1].event_name, heard[-1].status) == ("on_error", "denied")
