import gc
import itertools
import threading
import time
import weakref

import pytest

from otelhooks import HookResult, add_hook, decide, fire_hook, set_approver
from otelhooks.core.subscriptions import Subscriber
from otelhooks.runtime.process import threads
from otelhooks.telemetry.slow_calls import stacks
from otelhooks.telemetry.slow_calls.backlog_blame import THE_LOOP, BacklogBlame
from otelhooks.telemetry.slow_calls.cause import Samples
from otelhooks.telemetry.spans import subscribers
from tests.support.memory import Memory


def test_there_is_a_watcher_only_while_instrumented_subscribers_run(monkeypatch):
    started, start = [], threads.start

    def start_and_note(work):
        started.append(ended := threading.Event())
        return start(lambda: (work(), ended.set()))

    monkeypatch.setattr(threads, "start", start_and_note)
    add_hook("a.b", id)
    fire_hook("a.b")
    Memory().instrument()
    assert started == []
    fire_hook("a.b")
    (ended,) = started
    assert ended.wait(60)


def test_a_stall_is_exported_while_it_lasts_and_tied_to_the_calls_span(monkeypatch):
    monkeypatch.setattr(subscribers, "MIN_STALL", 0)
    reported = threading.Event()
    monkeypatch.setattr(subscribers, "warn_once", lambda *_: reported.set())
    telemetry = Memory().instrument(slow_ms=1, handler_spans="slow")
    add_hook("a.b", lambda _: reported.wait())
    fire_hook("a.b")
    stall, call = telemetry.spans("stalled ")[0], telemetry.span("hook ")
    assert stall.attributes["otelhooks.call.id"] == call.attributes["otelhooks.call.id"]
    assert call.attributes["otelhooks.slow_at"].startswith(__file__)
    assert call.start < stall.end <= call.end + 1e6


def test_an_approver_is_never_slow():
    telemetry = Memory().instrument(slow_ms=0)
    add_hook("a.b", lambda _: HookResult.ask("well?"))
    set_approver(lambda _: True)
    decide("a.b")
    assert [span.attributes["otelhooks.slow"] for span in telemetry.spans("hook ")] == [True, False]


def test_sampling_keeps_no_local_alive():
    class Resource:
        pass

    def hold():
        resource = Resource()
        sampler = threading.Thread(target=stacks.find, args=(Subscriber("", ""), 0, None, True))
        sampler.start()
        sampler.join()
        return weakref.ref(resource)

    gc.disable()
    try:
        assert hold()() is None
    finally:
        gc.enable()


def test_only_calls_that_ran_during_a_wait_are_blamed_for_it():
    queues = BacklogBlame(slow_seconds=0.1)
    queues.blame("earlier", 0, 0, seconds=60)
    queued_at = time.perf_counter()
    assert queues.blame("ahead", queued_at, queued_at, seconds=1) is None
    assert queues.blame("victim", queued_at, queued_at + 1, seconds=0) == "ahead"
    assert queues.blame("victim", queued_at, queued_at + 9, seconds=0) == THE_LOOP


@pytest.mark.parametrize(
    ("own", "others", "cause"),
    [(0.2, 0, "waiting"), (0.9, 0, "computing"), (0.2, 0.8, "computing")],
)
def test_computing_is_judged_by_the_cpu_that_other_threads_left(monkeypatch, own, others, cause):
    clock = itertools.count(0, own)
    monkeypatch.setattr(stacks, "cpu_seconds", lambda thread: next(clock))
    samples = Samples()
    for _ in range(5):
        samples.add((), thread=1, holds_loop=False, seconds=1, process_cpu=own + others)
    assert samples.finding().cause == cause


def test_each_call_that_never_returns_is_among_the_calls_in_the_summary(programs):
    source = """
        import threading, time, otelhooks

        inside = threading.Barrier(3)

        @otelhooks.add_hook("a.b")
        def stuck(_):
            inside.wait()
            threading.Event().wait()

        for _ in range(2):
            threading.Thread(target=otelhooks.fire_hook, args=["a.b"], daemon=True).start()
        inside.wait()
        time.sleep(0.15)
    """
    assert "2 of 2  __main__.stuck" in programs.run(source).stderr
