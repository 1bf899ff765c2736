"""Dramatiq's middleware, which retries, skips and chains messages."""

from pathlib import Path

import pytest

from tests.support.jobs import assert_in_the_submitters_trace, endings

PROGRAMS = Path(__file__).with_name("programs")

BROKER = (PROGRAMS / "dramatiq_setup.py").read_text()


@pytest.fixture(autouse=True)
def environment(programs, redis):
    programs.use("queues")


def test_a_job_that_dramatiq_holds_back_is_cancelled_and_an_unknown_one_fails(compare, receiver):
    source = (PROGRAMS / "dramatiq_endings.py").read_text()
    assert compare(source, env={"PYTHONPATH": str(PROGRAMS)}) == "5 dead letters\n"
    assert endings(receiver) == [
        ("absent", "failed"),
        *[("crash", "failed")] * 3,
        *[("gated", "cancelled")] * 2,
        ("hang", "failed"),
        ("limited", "cancelled"),
    ]
    assert [len(receiver.events(name)) for name in ("job_submitted", "job_started")] == [6, 5]
    assert_in_the_submitters_trace(receiver)


def test_pipelines_and_callbacks_get_their_own_arguments_in_the_same_trace(compare, receiver):
    source = """
        from dramatiq.middleware import AsyncIO

        broker.add_middleware(AsyncIO())

        @dramatiq.actor
        async def double(number):
            with trace.get_tracer("app").start_as_current_span("inside"):
                return number * 2

        @dramatiq.actor
        def told(message, result):
            print(sorted(message["options"]), result)

        with request:
            (double.message(1) | double.message_with_options(on_success=told)).run(delay=1)
        work()
    """
    assert compare(BROKER, source) == "['on_success', 'redis_message_id'] 4\n"
    assert endings(receiver) == [*[("double", "completed")] * 2, ("told", "completed")]
    assert len(receiver.events("job_submitted")) == 3
    assert [receiver.parent(span).name for span in receiver.spans("inside")] == ["job double"] * 2
    assert_in_the_submitters_trace(receiver)


def test_a_delayed_job_with_no_trace_is_submitted_once_and_waits_from_its_due_time(
    compare, programs, receiver
):
    source = """
        import threading

        message = dramatiq.actor(lambda: None, actor_name="late").send_with_options(delay=200)
        open("due", "w").write(str(message.options["eta"]))
        if os.fork() == 0:  # One worker holds it until it is due, and another runs it.
            moved, consume = threading.Event(), broker.consume
            queues = {"default.DQ": "default.DQ", "default": "idle"}
            broker.consume = lambda queue_name, **how: consume(queues[queue_name], **how)
            broker.add_middleware(middleware := dramatiq.Middleware())
            middleware.after_ack = lambda *_: moved.set()
            worker = dramatiq.Worker(broker, worker_threads=1, worker_timeout=20)
            worker.start()
            moved.wait()
            os._exit(0)
        os.wait()
        work()
    """
    compare(BROKER, source)
    _, started, _ = receiver.events("job_")
    due = int((programs.folder / "due").read_text())
    assert started.data["wait_ms"] == pytest.approx(started.at / 1e6 - due, abs=1)


def test_a_stamp_without_a_trace_from_an_older_release_does_no_harm(compare, receiver):
    source = """
        message = dramatiq.actor(lambda: None, actor_name="old").message()
        old = {"otelhooks": {"carrier": {}, "at": 1}, "redis_message_id": "one"}
        broker.do_enqueue("default", "one", message.copy(options=old).encode())
        work()
    """
    compare(BROKER, source)
    assert endings(receiver) == [("old", "completed")]
