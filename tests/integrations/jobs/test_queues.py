"""APScheduler, rq and Celery, each with workers in other processes."""

import sys

import pytest

from tests.support.programs import OTELHOOKS, packages


def endings(receiver):
    done = receiver.events("job_completed")
    return sorted((e.data["job_name"].rpartition(".")[2], e.data["status"]) for e in done)


def assert_in_the_submitters_trace(receiver):
    trace_id = receiver.span("request").trace_id
    assert {event.trace_id for event in receiver.events("job_")} == {trace_id}
    assert {span.trace_id for span in receiver.spans("job ")} == {trace_id}
    assert all(event.data["wait_ms"] >= 0 for event in receiver.events("job_started"))


SCHEDULED = """
    import asyncio, logging, os, queue
    from datetime import datetime, timedelta
    from apscheduler import events
    from apscheduler.executors.pool import ProcessPoolExecutor
    from apscheduler.schedulers.asyncio import AsyncIOScheduler
    from opentelemetry import trace

    def add(a, b):
        return f"private {a + b}"

    def crash():
        raise ValueError("private")

    async def wait():
        await asyncio.sleep(0)

    async def main():
        scheduler = AsyncIOScheduler(job_defaults={"misfire_grace_time": 600})
        ended = asyncio.Queue()
        scheduler.add_executor(ProcessPoolExecutor(1), "processes")
        loop = asyncio.get_running_loop()
        mask = events.EVENT_JOB_EXECUTED | events.EVENT_JOB_ERROR | events.EVENT_JOB_MISSED
        scheduler.add_listener(lambda e: loop.call_soon_threadsafe(ended.put_nowait, e), mask)
        with trace.get_tracer("app").start_as_current_span("request"):
            for executor in ("default", "processes"):
                scheduler.add_job(add, args=[1, 2], executor=executor)
                scheduler.add_job(crash, executor=executor)
            scheduler.add_job(wait)
            scheduler.add_job(wait, name="late", next_run_time=datetime.now() - timedelta(hours=1))
        scheduler.start()
        results = [await ended.get() for _ in range(6)]
        print(sorted(repr((e.code, e.retval, e.exception)) for e in results))
        scheduler.shutdown()

    if __name__ == "__main__":
        logging.disable()
        asyncio.run(main())
"""


def test_apscheduler(compare, receiver):
    assert compare(SCHEDULED).count("private 3") == 2
    assert endings(receiver) == [
        *[("add", "completed")] * 2,
        *[("crash", "failed")] * 2,
        ("late", "cancelled"),
        ("wait", "completed"),
    ]
    assert [span.failed for span in receiver.spans("job crash")] == [True, True]
    assert len({span.resource["process.pid"] for span in receiver.spans("job ")}) == 2
    assert_in_the_submitters_trace(receiver)


RQ_TASKS = """
    import os, rq, signal

    class Worker(rq.Worker):
        def unsubscribe(self):
            pass  # With redis-py 8.2, rq's own now and then idles for a minute.

    def add(a, b):
        return f"private {a + b}"

    def crash():
        raise ValueError("private")

    def die():
        os.kill(os.getpid(), signal.SIGKILL)
"""

RQ = """
    import os, subprocess, sys
    from opentelemetry import trace
    from redis import Redis
    from rq import Queue, Retry
    import tasks

    url = os.environ["REDIS_URL"]
    queue = Queue(connection=Redis.from_url(url))
    with trace.get_tracer("app").start_as_current_span("request"):
        first = queue.enqueue(tasks.add, 1, 2)
        jobs = [
            first,
            queue.enqueue(tasks.add, 3, 4, depends_on=first),
            queue.enqueue(tasks.crash, retry=Retry(1)),
            queue.enqueue(tasks.die),
            *queue.enqueue_many([Queue.prepare_data(tasks.add, (5, 6))]),
            Queue(connection=queue.connection, is_async=False).enqueue(tasks.add, 7, 8),
            queue.enqueue(tasks.crash),
        ]
        jobs[-1].cancel()
        with queue.connection.pipeline() as abandoned:
            queue.enqueue(tasks.add, 0, 0, pipeline=abandoned)
            first.cancel(pipeline=abandoned)
        queue.enqueue(tasks.die).delete()
    worker = [sys.executable, "-m", "rq.cli", "worker", "--burst", "--url", url]
    worker += ["--worker-class", "tasks.Worker"]
    subprocess.run(worker, check=True, stdout=subprocess.DEVNULL)
    print([(job.get_status().value, job.return_value(), job.get_meta()) for job in jobs])
    jobs[4]._status = jobs[4]._status.QUEUED  # As in a handle that was never refreshed.
    jobs[4].cancel()
"""


def test_rq(compare, programs, receiver, redis):
    programs.write(RQ_TASKS, "tasks.py")
    assert "private 7" in compare(RQ)
    assert len(receiver.events("job_submitted")) == 8
    assert endings(receiver) == [
        *[("add", "completed")] * 4,
        ("crash", "cancelled"),
        *[("crash", "failed")] * 2,
        ("die", "cancelled"),
        ("die", "lost"),
    ]
    assert {s.attributes["error.type"] for s in receiver.spans("job tasks.crash")} == {"ValueError"}
    assert len({span.resource["process.pid"] for span in receiver.spans("job ")}) == 6
    assert_in_the_submitters_trace(receiver)


CELERY_TASKS = """
    import os, signal
    from celery import Celery

    app = Celery("tasks", broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])

    @app.task
    def add(a, b):
        return f"private {a + b}"

    @app.task(autoretry_for=[ValueError], max_retries=1, default_retry_delay=0)
    def crash():
        raise ValueError("private")

    @app.task
    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    @app.task
    def leave():
        raise SystemExit(1)

    @app.task(time_limit=0.5)
    def hang():
        signal.pause()
"""

CELERY = """
    import subprocess, sys
    from opentelemetry import trace
    import tasks

    def run(*signatures):
        for signature in signatures:
            print(repr(signature.delay().get(propagate=False))[:16])

    command = "-m celery -A tasks worker --pool prefork -c 1 --without-mingle --without-gossip"
    worker = subprocess.Popen([sys.executable, *command.split()], stdout=subprocess.DEVNULL)
    try:
        with trace.get_tracer("app").start_as_current_span("request"):
            run(%s)
    finally:
        worker.terminate()
        worker.wait()
"""


def test_celery(compare, programs, receiver, redis):
    programs.write(CELERY_TASKS, "tasks.py")
    # Those that kill their process go first: a killed process loses what it had queued.
    order = "tasks.die.s(), tasks.hang.s(), tasks.add.s(1, 2).set(expires=-1), tasks.add.s(1, 2), "
    assert "private 3" in compare(CELERY % (order + "tasks.crash.s(), tasks.leave.s()"))
    assert len(receiver.events("job_submitted")) == 6
    assert endings(receiver) == [
        ("add", "cancelled"),
        ("add", "completed"),
        *[("crash", "failed")] * 2,
        ("die", "lost"),
        ("hang", "failed"),
        ("leave", "lost"),
    ]
    assert {s.attributes["error.type"] for s in receiver.spans("job tasks.crash")} == {"ValueError"}
    assert_in_the_submitters_trace(receiver)


@pytest.mark.parametrize("launcher", [[], [*OTELHOOKS, "run", "--"]], ids=["alone", "under run"])
def test_beside_celerys_own_instrumentor_nothing_is_doubled(programs, receiver, redis, launcher):
    programs.write(CELERY_TASKS, "tasks.py")
    script = programs.write(
        CELERY.replace("[sys.executable,", "[*sys.argv[1:],") % "tasks.add.s(1, 2)"
    )
    python = [f"{packages('ecosystem')}/bin/opentelemetry-instrument", sys.executable]
    env = {**receiver.env, "PYTHONPATH": packages("ecosystem")}
    programs.command(*launcher, *python, script, *python, env=env)
    assert [event.name for event in receiver.events()] == [
        "job_submitted",
        "job_started",
        "job_completed",
    ]
    assert (len(receiver.spans("run/tasks.add")), receiver.spans("job ")) == (1, [])
    assert {event.trace_id for event in receiver.events()} == {receiver.span("request").trace_id}
