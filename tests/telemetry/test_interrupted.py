"""A signal lands on each line of the hot paths in turn. Its handler raises, or fires an event.

Commits and jobs have the same tests beside their others.
"""

import contextlib
import contextvars
import signal
import sys
import threading
from collections import Counter

import pytest
from opentelemetry import trace

import otelhooks
from otelhooks import HookResult, add_hook, decide, fire_hook, operation, tool
from otelhooks.core import probes
from otelhooks.core.dispatch import run_now
from otelhooks.core.emission import current_emission, run_ids
from otelhooks.kit import Subscribers
from otelhooks.telemetry import names
from otelhooks.telemetry.metrics import points
from tests.support.interrupting import at_each_line, raise_alarm
from tests.support.memory import Memory

# An interrupt between the making of a coroutine and its start leaves Python's warning of that.
pytestmark = [pytest.mark.fault, pytest.mark.filterwarnings("ignore:coroutine .* never awaited")]

signals = Subscribers("signals")


def fails(*_):
    raise ZeroDivisionError


async def nothing():
    pass


@tool
def add(a, b=1):
    return a + b


@tool
async def add_later(a):
    return a


@tool
def count():
    yield 1


def receivers():
    event = signals.counted("saved")
    signals.timed_quickly(event, lambda: None)()
    signals.timed(event, lambda: None, alone=True)()
    run_now(signals.timed_quickly(event, nothing)())
    with contextlib.suppress(ZeroDivisionError):
        signals.timed_quickly(event, fails)()


def block():
    with operation("step", name="s"):
        pass


WORK = {
    "event": lambda: fire_hook("app.saved", {"n": 1}),
    "denial": lambda: decide("app.asked"),
    "receivers": receivers,
    "tool": lambda: add(1),
    "async tool": lambda: run_now(add_later(1)),
    "stream": lambda: list(count()),
    "block": block,
}


ON_BOTH = [(work, whose) for work in ("event", "receivers", "tool") for whose in ("ours", "theirs")]
ON_OURS = [(work, "ours") for work in ("denial", "async tool", "stream", "block")]


@pytest.fixture
def backend(request, monkeypatch):
    """Turns on our providers or the application's. Gives a function that returns the exports."""
    monkeypatch.setattr(points, "BATCH", 1)  # So that each run adds up the metrics too.
    monkeypatch.setattr("otelhooks.telemetry.metrics.series.BATCH", 1)
    add_hook("app.saved", lambda _: None)
    add_hook("app.saved", fails, observe=True)
    add_hook("app.asked", lambda _: HookResult.deny("no"))
    add_hook("before_tool", lambda _: None)
    if request.param != "ours":
        memory = Memory().instrument(slow_ms=60_000)
        return lambda: memory
    receiver = request.getfixturevalue("receiver")
    for name, value in receiver.env.items():
        monkeypatch.setenv(name, value)
    otelhooks.configure(slow_ms=60_000)
    return lambda: otelhooks.flush(60) and receiver


def check_that_nothing_is_left(line):
    assert trace.get_current_span() is trace.INVALID_SPAN, line
    assert current_emission.get() is None, line
    assert run_ids() == {}, line
    assert not probes.active._calls.watcher.running, line


def check_that_later_events_are_exact(backend):
    def later():
        with operation("step", name="later"):
            fire_hook("app.later")

    add_hook("app.later", lambda _: None, name="later")
    later()
    thread = threading.Thread(target=later, daemon=True)  # It would wait for a lock that we kept.
    thread.start()
    thread.join()
    got = backend()
    assert [span.parent for span in got.spans("step later")] == [b"", b""]
    assert len(got.events("app.later")) == len(got.spans("hook later")) == 2
    for metric in ("otelhooks.events", "otelhooks.handler.duration"):
        assert got.count(metric, {"otelhooks.event": "app.later"}) == 2


@pytest.mark.parametrize(("work", "backend"), ON_BOTH + ON_OURS, indirect=["backend"])
def test_the_program_gets_what_its_handler_raises(work, backend):
    WORK[work]()
    for line, alarm in at_each_line(WORK[work], raise_alarm, once=work in ("async tool", "stream")):
        assert alarm is not None, line
        if work == "block":  # If its `__exit__` never began, it ends when it is dropped.
            alarm.__traceback__ = None
        check_that_nothing_is_left(line)
    check_that_later_events_are_exact(backend)


@pytest.mark.parametrize("backend", ["ours"], indirect=True)
def test_an_interrupted_event_is_counted_with_its_export_or_as_dropped(backend):
    totals, number = probes.active.metrics.totals, 0

    def fire():
        fire_hook("app.saved", {"n": number})

    def counted_and_dropped():
        counted = sum(total.sum for _, total in totals.points.of(names.EVENTS))
        return counted, totals.drops()["event", "interrupted"]

    fire()
    runs, before, number = {}, counted_and_dropped(), 1
    for line, _ in at_each_line(fire, raise_alarm):
        after = counted_and_dropped()
        runs[number] = (line, after[0] - before[0], after[1] - before[1])
        before, number = after, number + 1
    got = backend()
    exported = Counter(event.data["n"] for event in got.events("app.saved"))
    for each, (line, counted, dropped) in runs.items():
        assert max(exported[each], counted, dropped) <= 1, line
        assert exported[each] == counted or dropped, line
    assert got.count("otelhooks.events") == counted_and_dropped()[0]


@pytest.mark.parametrize(("work", "backend"), ON_BOTH, indirect=["backend"])
def test_a_handler_may_fire_an_event(work, backend):
    heard = []
    add_hook("app.signalled", heard.append, name="heard")
    WORK[work]()
    fire_hook("app.signalled")
    for line, _ in at_each_line(WORK[work], lambda *_: fire_hook("app.signalled"), once=True):
        check_that_nothing_is_left(line)
    got = backend()
    assert len(got.events("app.signalled")) == len(got.spans("hook heard")) == len(heard) > 50
    for metric in ("otelhooks.events", "otelhooks.handler.duration"):
        assert got.count(metric, {"otelhooks.event": "app.signalled"}) == len(heard)
    assert got.dropped() == {}
    check_that_later_events_are_exact(backend)


@pytest.mark.parametrize("by", ["a signal handler", "a finalizer"])
def test_an_event_may_be_fired_while_the_program_is_inside_the_sdk(by):
    """The SDK holds a lock at many of these lines: the span's, the exporter's or a metric's."""
    telemetry, fired = Memory().instrument(), []
    add_hook("app.signalled", fired.append, name="heard")

    class Dropped:
        def __del__(self):
            fire_hook("app.signalled")

    def at_each_line_of_the_sdk(frame, event, _):
        if event == "line" and "opentelemetry/sdk" in frame.f_code.co_filename:
            signal.raise_signal(signal.SIGUSR1) if by == "a signal handler" else Dropped()
        return at_each_line_of_the_sdk

    fire_hook("app.signalled")
    previous = signal.signal(signal.SIGUSR1, lambda *_: fire_hook("app.signalled"))
    sys.settrace(at_each_line_of_the_sdk)
    try:
        with telemetry.tracer.start_as_current_span("request") as span:
            span.set_attribute("key", "value")
            span.add_event("event")
    finally:
        sys.settrace(None)
        signal.signal(signal.SIGUSR1, previous)
    otelhooks.flush()
    assert len(telemetry.events("app.signalled")) == len(fired) > 50
    assert len(telemetry.spans("hook heard")) == len(fired)


def test_a_block_whose_exit_never_ran_ends_when_it_is_dropped(telemetry):
    def interrupted_as_it_exits():
        operation("step", name="left").__enter__()

    def then_another():
        interrupted_as_it_exits()
        block()

    contextvars.copy_context().run(then_another)
    left, other = telemetry.spans("step")
    assert left.outcome == "cancelled"
    assert other.parent == b""


def test_a_span_that_sigterm_catches_as_it_ends_is_counted(programs, receiver):
    source = """
        import signal, sys
        from otelhooks import fire_hook, operation

        def before_it_is_queued(frame, event, _):
            if frame.f_code.co_name == "on_end":
                signal.raise_signal(signal.SIGTERM)

        with operation("step", name="s"):
            fire_hook("app.saved")
            sys.settrace(before_it_is_queued)
    """
    programs.run(source, env=receiver.env, status=-signal.SIGTERM)
    assert receiver.dropped() == {("span", "interrupted"): 1, ("event", "interrupted"): 3}
