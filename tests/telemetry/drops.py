"""For each item and reason of `otelhooks.dropped`, a program that brings it about."""

from tests.support.timeouts import with_timeouts

PRELUDE = """
    import asyncio, logging, otelhooks, threading
    from opentelemetry import _logs, trace
    from otelhooks import add_hook, fire_hook
    tracer = trace.get_tracer("app")
"""
FIRE = 'fire_hook("a.b")'
NEVER_DELIVERED = with_timeouts(
    """
    add_hook("a.b", lambda _: asyncio.Event().wait())
    async def main():
        fire_hook("a.b")
        fire_hook("a.b")
    asyncio.run(main())
    """,
    GRACE=0.01,
)
LONG_BACKLOG = """
    import otelhooks.core.background
    otelhooks.core.background.MAX_BACKLOG = 1
    add_hook("a.b", id)
    async def main():
        fire_hook("a.b")
        fire_hook("a.b")
    asyncio.run(main())
"""
BAD_PAYLOAD = """
    import dataclasses
    @dataclasses.dataclass
    class Refund(otelhooks.HookInput):
        def __post_init__(self):
            raise ValueError
    otelhooks.declare_event("refund", Refund)
    add_hook("refund", id)
    fire_hook("refund")
"""
HUGE_COMMIT = """
    import sqlite3, otelhooks.boards.tables.log
    otelhooks.boards.tables.log.MAX_UNCOMMITTED = 1
    otelhooks.patch_kanban(table="tasks")
    with sqlite3.connect(":memory:") as db:
        db.execute("create table tasks (id integer primary key, status)")
        db.execute("insert into tasks values (1, 'todo'), (2, 'todo')")
"""
LOCKED_STORE = """
    class Board:
        def __init__(self):
            self.lock = threading.Lock()
        def get_task(self, task_id):
            with self.lock:
                return {"id": task_id, "status": "todo"}
        def move_task(self, task_id, status): ...
    otelhooks.patch_kanban(Board)
    board = Board()
    with board.lock:
        board.move_task(1, "done")
"""
BROKEN_SDK = """
    from opentelemetry.sdk.trace import TracerProvider
    logging.disable()  # Or the warning about it would fail the test.
    trace.set_tracer_provider(TracerProvider(sampler="not one"))
    add_hook("a.b", id)
    fire_hook("a.b")
"""
INSIDE_THE_SDK = """
    import signal
    from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
    class Signalling(SpanProcessor):
        def on_end(self, span):
            signal.raise_signal(signal.SIGUSR1)
    provider = TracerProvider()
    provider.add_span_processor(Signalling())
    trace.set_tracer_provider(provider)
"""
INTERRUPTED = f"""{INSIDE_THE_SDK}
    signal.signal(signal.SIGUSR1, lambda *_: 1 / 0)
    add_hook("a.b", lambda _: fire_hook("a.c") and None)
    try:
        fire_hook("a.b")
    except ZeroDivisionError:
        pass
"""
REENTERED = f"""{INSIDE_THE_SDK}
    signal.signal(signal.SIGUSR1, lambda *_: (fire_hook("a.b"), otelhooks.shutdown()))
    tracer.start_span("work").end()
"""
NO_RETRIES = with_timeouts("", RETRY_FOR=0)


def case(source, refused=None, **env):
    """A program, the signal that its backend refuses, and its environment."""
    return source, refused, env


PROVOKED_BY = {
    ("span", "queue_full"): case(
        'for _ in range(1000): tracer.start_span("work").end()', OTEL_BSP_MAX_QUEUE_SIZE="1"
    ),
    ("span", "export_failed"): case(NO_RETRIES + 'tracer.start_span("work").end()', "traces"),
    ("metric_point", "rejected"): case(f"{FIRE}; otelhooks.flush()"),
    ("span", "unencodable"): case(r'tracer.start_span("\ud800").end()'),
    ("log", "logs_refused"): case(
        'tracer.start_span("work").end(); _logs.get_logger("app").emit(body="hello")', "logs"
    ),
    ("recorded_item", "export_failed"): case(NO_RETRIES + FIRE, OTELHOOKS_OUT="app.py/out"),
    ("recorded_item", "disk_full"): case(
        f"import shutil; shutil.disk_usage = lambda _: (100, 100, 0); {FIRE}", OTELHOOKS_OUT="out"
    ),
    ("event", "no_log_pipeline"): case(FIRE, OTELHOOKS_EVENTS="log", OTEL_LOGS_EXPORTER="none"),
    ("event", "no_trace_pipeline"): case(
        FIRE, OTELHOOKS_EVENTS="span", OTEL_TRACES_EXPORTER="none"
    ),
    ("event", "unsampled"): case(FIRE, OTELHOOKS_EVENTS="span", OTEL_TRACES_SAMPLER="always_off"),
    ("event", "too_deep"): case(f'add_hook("a.b", lambda _: {FIRE} and None); {FIRE}'),
    ("call", "interrupted"): case(INTERRUPTED),
    ("event", "reentered"): case(REENTERED),
    ("delivery", "backlog_full"): case(LONG_BACKLOG),
    ("delivery", "loop_closed"): case(NEVER_DELIVERED),
    ("delivery", "cancelled"): case(NEVER_DELIVERED),
    ("delivery", "bad_payload"): case(BAD_PAYLOAD),
    ("delivery", "too_many"): case(HUGE_COMMIT),
    ("delivery", "unreadable"): case(LOCKED_STORE),
    ("error", "internal_error"): case(BROKEN_SDK),
}
AFTER_SHUTDOWN = ("span", "shutdown")
NEVER_STARTED = ("event", "not_started")  # See test_startup.py.
DROPS = [*PROVOKED_BY, AFTER_SHUTDOWN, NEVER_STARTED]
