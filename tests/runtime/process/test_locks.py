"""A process may be ended while it holds a lock of `import` or `logging`."""

import signal
from pathlib import Path

import pytest

from tests.support.receiver import Receiver

pytestmark = pytest.mark.fault

HOLDS = """
    import logging, os, otelhooks, signal
    from locked import in_a_handler, in_an_import, in_get_logger
"""
PLACES = ["in_a_handler", "in_get_logger", "in_an_import"]
# So that the first request is made by the last flush.
NOTHING_SENT_YET = {"OTEL_BSP_SCHEDULE_DELAY": "600000", "OTELHOOKS_EVENTS": "span"}


@pytest.fixture(autouse=True)
def locked_module(programs):
    programs.write((Path(__file__).parent / "programs" / "locked.py").read_text(), "locked.py")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("ending", "status"),
    [("signal.raise_signal(signal.SIGTERM)", -signal.SIGTERM), ("os._exit(3)", 3)],
    ids=["sigterm", "exit"],
)
def test_what_is_queued_is_sent_while_a_lock_is_held(programs, protocol, place, ending, status):
    source = f"""{HOLDS}
    otelhooks.fire_hook("a.b")
    {place}(lambda: {ending})
    """
    with Receiver(protocol) as receiver:
        done = programs.run(source, env={**receiver.env, **NOTHING_SENT_YET}, status=status)
    assert len(receiver.events("a.b")) == 1
    assert done.stderr == ""


@pytest.mark.parametrize("place", PLACES)
def test_the_summary_is_printed_and_the_recording_written(programs, report, place):
    source = f"""{HOLDS}
    otelhooks.fire_hook("a.b")
    {place}(lambda: signal.raise_signal(signal.SIGTERM))
    """
    assert "1  a.b" in programs.run(source, "--out", "out", status=-signal.SIGTERM).stderr
    assert report()["events"] == {"a.b": 1}


@pytest.mark.parametrize("place", PLACES)
def test_a_loss_is_reported_while_a_lock_is_held(programs, receiver, place):
    source = f"""{HOLDS}
    otelhooks.fire_hook("a.b")
    {place}(lambda: os._exit(3))
    """
    receiver.takes = ()
    assert "1 event (export_failed)" in programs.run(source, env=receiver.env, status=3).stderr


def test_the_program_keeps_its_locks_throughout(programs, receiver):
    source = f"""{HOLDS}
    from opentelemetry import trace
    from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

    class TriesTheLock(SpanProcessor):
        def force_flush(self, timeout_millis=None):
            print(logging._lock.acquire(blocking=False))

    provider = TracerProvider()
    provider.add_span_processor(TriesTheLock())
    trace.set_tracer_provider(provider)
    otelhooks.fire_hook("a.b")
    in_get_logger(lambda: signal.raise_signal(signal.SIGTERM))
    """
    assert programs.run(source, env=receiver.env, status=-signal.SIGTERM).stdout == "False\n"
