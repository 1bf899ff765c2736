"""A signal lands on each line that times a framework's hook, or a subscriber of a home-made bus."""

import contextlib
from functools import partial
from types import SimpleNamespace

import pytest
from opentelemetry import trace

from otelhooks import fire_hook, patch_bus
from otelhooks.core import probes
from otelhooks.kit import LibraryEvent, Subscribers, Verdict, run_now
from otelhooks.kit.subscribers.containers import swapped as swapping
from tests.support.interrupting import at_each_line, raise_alarm

# An interrupt between the making of a coroutine and its start leaves Python's warning of that.
pytestmark = [pytest.mark.fault, pytest.mark.filterwarnings("ignore:coroutine .* never awaited")]

hooks = Subscribers("framework")
for_tokens = hooks.dispatching(
    lambda handlers, name, token: getattr(handlers[0], name)(token), frequent=["on_token"]
)


class Handler:
    def on_token(self, answer):
        return 1 / answer if answer == 0 else answer


class Bus:
    def __init__(self, *callbacks):
        self.callbacks = callbacks

    def publish(self, topic, data):
        for callback in self.callbacks:
            callback(data)

    def _emit(self, topic, data):
        for callback in self.callbacks:
            callback(data)


def plain(*_): ...


async def awaited(): ...


async def chunks():
    yield 1


def refuse(*_):
    return Verdict("deny")


def tokens():
    for answer in (None, 1, 0):
        with contextlib.suppress(ZeroDivisionError):
            for_tokens([Handler()], "on_token", answer)


def failure():
    with contextlib.suppress(ZeroDivisionError):
        hooks.overlay("token", Handler(), "on_token").on_token(0)


async def middleware():
    async def around(handler):
        return await handler()

    hooks.timed("wrap", lambda handler: handler(), inner=0)(plain)
    await hooks.timed("wrap", around, inner=0)(awaited)


async def stream():
    async with contextlib.aclosing(hooks.timed("stream", chunks)()) as timed:
        async for _ in timed:
            pass


def steps():
    yield 1


def wrapper():
    timed = hooks.timed(hooks.counted("call"), steps, alone=True, wraps=True)()
    with contextlib.closing(timed):
        list(timed)


crew = SimpleNamespace(callbacks=[plain])


def swapped():
    with swapping([(crew, "callbacks", partial(hooks.timed, "callback"))]):
        crew.callbacks[0]()


WORK = {
    "denial": lambda: hooks.timed("start", plain, refuse)(),
    "failure": failure,
    "tokens": tokens,
    "async": lambda: run_now(hooks.timed("start", awaited)()),
    "returned coroutine": lambda: run_now(hooks.timed("start", lambda: awaited())()),
    "middleware": lambda: run_now(middleware()),
    "stream": lambda: run_now(stream()),
    "generator": wrapper,
    "swapped": swapped,
    "library's event": lambda: hooks.timed(LibraryEvent("sent", "mail"), plain, refuse)(),
    "bus": lambda: Bus(plain).publish("paid", 1),
}


@pytest.fixture
def bus(telemetry):
    telemetry.instrument(slow_ms=60_000)
    patch = patch_bus(Bus)
    yield
    patch.undo()


def check_that_nothing_is_left(line):
    assert trace.get_current_span() is trace.INVALID_SPAN, line
    assert not probes.active.running_calls(), line
    assert crew.callbacks[0] is plain, line


@pytest.mark.parametrize("work", WORK)
def test_the_program_gets_what_its_handler_raises(work, bus):
    WORK[work]()
    for line, alarm in at_each_line(WORK[work], raise_alarm):
        assert alarm is not None, line
        alarm.with_traceback(None)  # As when the program has handled it.
        check_that_nothing_is_left(line)


def test_an_interrupted_bus_counts_its_later_events(bus, telemetry):
    WORK["bus"]()
    later = 0
    for _, alarm in at_each_line(WORK["bus"], raise_alarm):
        alarm.with_traceback(None)
        Bus(plain)._emit("later", 1)  # It would count as part of an event that was left open.
        later += 1
    for metric in ("otelhooks.events", "otelhooks.handler.duration"):
        assert telemetry.count(metric, {"otelhooks.event": "Bus.later"}) == later


@pytest.mark.parametrize("work", WORK)
def test_a_handler_may_do_the_same_work(work, bus, telemetry):
    def again(*_):
        WORK[work]()
        fire_hook("app.signalled")

    again()
    lines = [line for line, _ in at_each_line(WORK[work], again)]
    check_that_nothing_is_left("the end")
    assert len(telemetry.events("app.signalled")) == len(lines) + 1
