"""Dramatiq's middleware, which retries, skips and chains messages."""

import pytest

from tests.support.jobs import assert_in_the_submitters_trace, endings

BROKER = """
    import logging, os, threading, time
    import dramatiq
    from dramatiq.brokers.redis import RedisBroker
    from dramatiq.middleware import AsyncIO, SkipMessage
    from opentelemetry import trace

    logging.disable()
    request = trace.get_tracer("app").start_as_current_span("request")
    dramatiq.set_broker(broker := RedisBroker(url=os.environ["REDIS_URL"]))
    broker.flush_all()
    broker.emit_after("process_boot")

    def work():
        worker = dramatiq.Worker(broker, worker_threads=1, worker_timeout=20)
        worker.start()
        broker.join("default")
        worker.join()
        worker.stop()
"""


@pytest.fixture(autouse=True)
def environment(programs, redis):
    programs.use("queues")


def test_what_it_decides_by_itself(compare, receiver):
    source = """
        class Gate(dramatiq.Middleware):
            def before_process_message(self, broker, message):
                if message.args == ("skip",):
                    raise SkipMessage("private")
                if message.args == ("fail",):
                    message.fail()

        broker.add_middleware(Gate())
        gated = dramatiq.actor(print, actor_name="gated")

        @dramatiq.actor(max_retries=2, min_backoff=1, max_backoff=1)
        def crash():
            raise ValueError("private")

        @dramatiq.actor(max_retries=0, time_limit=1)
        def hang():
            while True:
                time.sleep(0.01)

        @dramatiq.actor(max_retries=0)
        def limited():
            raise dramatiq.RateLimitExceeded("private")

        with request:
            gated.send("skip"), gated.send("fail"), crash.send(), hang.send(), limited.send()
            broker.enqueue(crash.message().copy(actor_name="absent"))
        work()
        print(broker.client.zcard("dramatiq:default.XQ"), "dead letters")
        broker.flush_all()
    """
    assert compare(BROKER, source) == "5 dead letters\n"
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
