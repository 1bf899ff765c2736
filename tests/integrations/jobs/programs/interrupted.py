"""Sends a signal at each line of ours in a job, and checks the events against what the queue says.

The arguments are the queue, and what the handler does. Each queue gives a function that submits a
job, runs it on this thread, and returns the exception with which the queue says that it failed.
"""

import itertools
import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from opentelemetry import trace

from otelhooks import add_hook, fire_hook, patch_jobs
from tests.support.interrupting import Drops, at_each_line, raise_alarm
from tests.support.memory import Memory

# An event's own way has its own test.
FOLDERS = (
    "jobs",
    "patching",
    "kit",
    "integrations",
    "core/blocks.py",
    "telemetry/spans/context.py",
)
ran = []


def work(*_):
    ran.append(trace.get_current_span())
    if "failing" in sys.argv:
        raise ZeroDivisionError


def by_function():
    class Pool:
        def submit(self, function):
            self.function = function
            return next(ids)

    def run():
        pool.submit(work)
        try:
            pool.function()
        except Exception as error:
            return repr(error)

    pool, ids = Pool(), itertools.count()
    patch_jobs(Pool)
    return run


def by_id():
    class Manager:
        def submit_job(self, name):
            return next(ids)

        def run_job(self, job_id):
            work()

    def run():
        job_id = manager.submit_job("work")
        try:
            manager.run_job(job_id)
        except Exception as error:
            return repr(error)

    manager, ids = Manager(), itertools.count()
    patch_jobs(Manager, fail="run_job")
    return run


def celery():
    from celery import Celery

    task = Celery(broker="memory://").task(work)
    return lambda: task.apply().traceback


def rq():
    from redis import Redis
    from rq import Queue

    queue = Queue(connection=Redis.from_url(os.environ["REDIS_URL"]), is_async=False)
    return lambda: queue.enqueue("__main__.work").latest_result().exc_string


def huey():
    from huey import MemoryHuey

    huey, errors = MemoryHuey(immediate=True), []
    huey.signal("error")(lambda _, __, error: errors.append(repr(error)))
    task = huey.task()(work)
    return lambda: (errors.clear(), task(), errors and errors[0])[-1]


def dramatiq():
    import dramatiq
    from dramatiq.brokers.stub import StubBroker
    from dramatiq.worker import WorkerThread

    class Witness(dramatiq.Middleware):
        def after_process_message(self, broker, message, *, result=None, exception=None):
            errors.append(repr(exception))

    def run():
        errors.clear(), broker.flush_all(), actor.send()
        message = dramatiq.Message.decode(broker.queues["default"].get())
        thread.process_message(dramatiq.MessageProxy(message))
        return errors

    errors, broker = [], StubBroker(middleware=[Witness()])
    actor = dramatiq.actor(work, broker=broker)
    idle = SimpleNamespace(post_process_message=lambda _: None, task_done=lambda: None)
    thread = WorkerThread(
        broker=broker, consumers={"default": idle}, work_queue=idle, worker_timeout=1
    )
    return run


logging.disable()
telemetry = Memory().instrument(slow_ms=60_000)
run_job, does = globals()[sys.argv[1]](), sys.argv[2]
heard, signalled, failures = [], [], []
add_hook("job_*", heard.append)
add_hook("app.signalled", signalled.append)
other_thread = ThreadPoolExecutor(1)
EVENTS = ["job_submitted", "job_started", "job_completed"]


def check_that_a_later_job_is_exact(run, line):
    heard.clear(), ran.clear()
    run()
    assert [event.event_name for event in heard] == EVENTS, line
    assert len({event.job_id for event in heard}) == len(ran) == 1, line
    assert ran[0].parent is None, line


handler = raise_alarm if does == "raises" else lambda *_: fire_hook("app.signalled")
drops, lines = Drops(), 0
run_job()
heard.clear(), ran.clear()
for line, alarm in at_each_line(
    lambda: failures.append(run_job()), handler, does == "fires", FOLDERS
):
    lines += 1
    assert trace.get_current_span() is trace.INVALID_SPAN, line
    names = [event.event_name for event in heard]
    if does == "raises":
        assert alarm is not None or "time is up" in str(failures), line
        assert names == [name for name in EVENTS if name in names], (line, names)
        if ran or "job_started" in names:
            assert "job_completed" in names or drops, (line, names)
    else:
        assert names == EVENTS, (line, names)
    del alarm
    check_that_a_later_job_is_exact(run_job, line)
    check_that_a_later_job_is_exact(lambda: other_thread.submit(run_job).result(), line)
    heard.clear(), ran.clear(), failures.clear(), drops.clear()
assert does == "raises" or (len(signalled), telemetry.dropped()) == (lines, {})
print(lines)
