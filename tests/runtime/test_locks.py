"""A process may be ended while it holds a lock that the last flush needs."""

import signal

import pytest

from tests.support.receiver import Receiver

pytestmark = pytest.mark.fault

# Each `in_` function takes its step at a place where Python holds one of its locks.
HOLDS = """
    import logging, os, otelhooks, signal, sys

    class Handler(logging.Handler):
        def emit(self, record):
            getattr(record, "step", int)()

    logging.basicConfig(level=logging.DEBUG, handlers=[Handler()])

    def in_a_handler(step):
        logging.info("ending", extra={"step": step})

    def in_get_logger(step):
        class Logger(logging.Logger):
            def __init__(self, name):
                super().__init__(name)
                name == "new" and step()

        logging.setLoggerClass(Logger)
        logging.getLogger("new")

    def in_an_import(step):
        class Finder:
            def find_spec(self, name, *_):
                name == "this" and step()

        sys.meta_path.insert(0, Finder())
        import this
"""
# So that the first request, which imports and logs, is made by the last flush.
NOTHING_SENT_YET = {"OTEL_BSP_SCHEDULE_DELAY": "600000", "OTELHOOKS_EVENTS": "span"}


@pytest.mark.parametrize("place", ["in_a_handler", "in_get_logger", "in_an_import"])
@pytest.mark.parametrize(
    ("ending", "status"),
    [("signal.raise_signal(signal.SIGTERM)", -signal.SIGTERM), ("os._exit(3)", 3)],
    ids=["sigterm", "exit"],
)
def test_what_is_queued_is_sent(programs, protocol, place, ending, status):
    source = f"""{HOLDS}
    otelhooks.fire_hook("a.b")
    {place}(lambda: {ending})
    """
    with Receiver(protocol) as receiver:
        done = programs.run(source, env={**receiver.env, **NOTHING_SENT_YET}, status=status)
    assert (len(receiver.events("a.b")), done.stderr) == (1, "")


@pytest.mark.parametrize("place", ["in_get_logger", "in_an_import"])
def test_so_is_what_the_applications_provider_holds(programs, receiver, place):
    source = f"""{HOLDS}
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    otelhooks.fire_hook("a.b")
    {place}(lambda: signal.raise_signal(signal.SIGTERM))
    """
    programs.run(source, env={**receiver.env, **NOTHING_SENT_YET}, status=-signal.SIGTERM)
    assert len(receiver.events("a.b")) == 1


def test_no_other_thread_gets_into_a_handler_that_was_stopped_halfway(programs, receiver):
    source = f"""{HOLDS}
    from opentelemetry import trace
    from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

    class TriesTheHandler(SpanProcessor):
        def force_flush(self, timeout_millis=None):
            print(logging.root.handlers[0].lock.acquire(blocking=False))

    provider = TracerProvider()
    provider.add_span_processor(TriesTheHandler())
    trace.set_tracer_provider(provider)
    otelhooks.fire_hook("a.b")
    in_a_handler(lambda: signal.raise_signal(signal.SIGTERM))
    """
    assert programs.run(source, env=receiver.env, status=-signal.SIGTERM).stdout == "False\n"


def test_a_program_whose_exec_fails_has_its_locks_again(programs, receiver):
    source = f"""{HOLDS}
    import _imp, contextlib

    def fail_to_leave():
        with contextlib.suppress(OSError):
            os.execv(".", ["a folder"])
        print(logging._lock._is_owned(), _imp.lock_held())
        os._exit(0)

    otelhooks.fire_hook("a.b")
    in_get_logger(lambda: in_an_import(fail_to_leave))
    """
    assert programs.run(source, env=receiver.env).stdout == "True True\n"
