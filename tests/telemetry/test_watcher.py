import threading

from otelhooks import HookResult, add_hook, decide, fire_hook, set_approver
from otelhooks.telemetry import calls
from tests.support.memory import Memory


def watchers():
    return [thread for thread in threading.enumerate() if thread.name == "otelhooks watcher"]


def test_there_is_a_watcher_only_while_instrumented_subscribers_run():
    for thread in watchers():
        thread.join()
    seen = []
    add_hook("a.b", lambda _: seen.append(watchers()))
    fire_hook("a.b")
    Memory().instrument()
    assert watchers() == []
    fire_hook("a.b")
    off, (watcher,) = seen
    watcher.join()
    assert off == watchers() == []


def test_a_stall_is_exported_while_it_lasts_and_tied_to_the_calls_span(monkeypatch):
    monkeypatch.setattr(calls, "MIN_STALL", 0)
    reported = threading.Event()
    monkeypatch.setattr(calls, "warn_once", lambda *_: reported.set())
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
