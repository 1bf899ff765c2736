"""A followed stream behaves as the generator inside it, for a tool and for a library's call."""

import asyncio
import inspect

import pytest

from otelhooks import add_hook, tool
from otelhooks.kit import LibraryCall


class Call(LibraryCall):
    kind, source = "tool", "library"

    def fields(self):
        return {"tool_name": "echo"}


def in_a_library(function):
    is_async, is_sync = inspect.isasyncgenfunction(function), inspect.isgeneratorfunction(function)
    wrapper = Call.async_generator if is_async else Call.generator if is_sync else Call.sync
    return lambda *args: wrapper(function, None, args, {})


@pytest.fixture(params=[tool, in_a_library])
def wrap(request):
    return request.param


def echo(log):
    try:
        sent = yield "first"
        try:
            yield sent
        except KeyError:
            yield "caught"
        return "returned"
    finally:
        log.append("closed")


async def async_echo(log):
    try:
        sent = yield "first"
        try:
            yield sent
        except KeyError:
            yield "caught"
    finally:
        await asyncio.sleep(0)
        log.append("closed")


def endings(heard):
    ends = [event for event in heard if event.event_name in ("after_tool", "on_error")]
    return [getattr(event, "status", "completed") for event in ends]


@pytest.mark.parametrize(
    ("leave", "raised", "ending"),
    [
        (next, "StopIteration('returned')", "completed"),
        (lambda stream: stream.close(), None, "cancelled"),
        (lambda stream: stream.throw(OSError()), "OSError()", "failed"),
    ],
)
def test_send_throw_and_close(wrap, heard, leave, raised, ending):
    stream, error = wrap(echo)(log := []), None
    steps = [next(stream), stream.send("sent"), stream.throw(KeyError())]
    try:
        leave(stream)
    except Exception as caught:
        error = repr(caught)
    assert (steps, error, log) == (["first", "sent", "caught"], raised, ["closed"])
    assert endings(heard) == [ending]


@pytest.mark.parametrize(
    ("leave", "raised", "ending"),
    [
        (anext, "StopAsyncIteration()", "completed"),
        (lambda stream: stream.aclose(), None, "cancelled"),
        (lambda stream: stream.athrow(OSError()), "OSError()", "failed"),
    ],
)
def test_asend_athrow_and_aclose(wrap, heard, leave, raised, ending):
    async def main():
        stream, error = wrap(async_echo)(log := []), None
        steps = [await anext(stream), await stream.asend("sent"), await stream.athrow(KeyError())]
        try:
            await leave(stream)
        except Exception as caught:
            error = repr(caught)
        assert (steps, error, log) == (["first", "sent", "caught"], raised, ["closed"])

    asyncio.run(main())
    assert endings(heard) == [ending]


def test_a_stop_iteration_from_a_plain_call_stays_one(wrap):
    with pytest.raises(StopIteration):
        wrap(lambda: next(iter(())))()


def test_a_librarys_own_stream_keeps_its_attributes_and_ends_with_its_block(heard):
    class Response:
        status, closed = 200, False

        def __next__(self):
            return "chunk"

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self.closed = True

    class Streamed(Call):
        def is_stream(self, result):
            return True

    with Streamed.sync(Response, None, (), {}) as response:
        assert (next(response), response.status, endings(heard)) == ("chunk", 200, [])
    assert (isinstance(response, Response), response.closed) == (True, True)
    assert endings(heard) == ["cancelled"]


def test_a_chunk_that_is_denied_closes_the_generator_first():
    add_hook("agent.tool_chunk", lambda _: False)
    add_hook("on_error", lambda _: log.append("announced"))
    with pytest.raises(Exception, match="Denied"):
        list(tool(echo)(log := []))
    assert log == ["closed", "announced"]


def test_an_async_stream_may_be_abandoned_as_the_loop_ends(heard, warnings_logged):
    async def main():
        async for _ in tool(slow_to_close)():
            break

    async def slow_to_close():
        try:
            yield 1
        finally:
            await asyncio.sleep(0.001)

    asyncio.run(main())
    assert (endings(heard), warnings_logged()) == (["cancelled"], [])


def test_a_generator_that_a_call_returns_keeps_its_name(wrap):
    assert wrap(lambda: echo([]))().__qualname__ == "echo"


def test_an_exception_that_is_falsy_is_still_a_failure(wrap, heard):
    class NoErrors(Exception):
        def __len__(self):
            return 0

    def fail():
        raise NoErrors

    with pytest.raises(NoErrors):
        wrap(fail)()
    assert endings(heard) == ["failed"]
