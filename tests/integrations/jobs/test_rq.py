"""rq, with a real Redis and a worker in another process."""

from tests.support.jobs import assert_in_the_submitters_trace, endings

RQ_TASKS = """
    import os, rq.command, signal

    class Worker(rq.Worker):
        def unsubscribe(self):
            pass  # With redis-py 8.2, rq's own now and then idles for a minute.

    def add(a, b):
        return f"private {a + b}"

    def crash():
        raise ValueError("private")

    def later():
        return rq.Retry(1)

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def stop():
        job = rq.get_current_job()
        rq.command.send_stop_job_command(job.connection, job.id)
        signal.pause()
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
    # The forks for its jobs count as the worker, so `add` has its series and the submitter's.
    assert len({span.resource["service.instance.id"] for span in receiver.spans("job ")}) == 2
    adds = [
        p for p in receiver.points("otelhooks.job.duration") if "tasks.add" in p.labels.values()
    ]
    assert sorted(point.count for point in adds) == [1, 3]


def test_jobs_that_were_abandoned_stopped_expired_or_refused(compare, programs, receiver, redis):
    programs.write(RQ_TASKS, "tasks.py")
    source = """
        import contextlib, logging, os, time
        from opentelemetry import trace
        from redis import Redis
        from rq import Queue, Retry
        from rq.exceptions import DuplicateJobError
        import tasks

        logging.disable()
        queue = Queue(connection=Redis.from_url(os.environ["REDIS_URL"]))
        queue.connection.flushall()
        with trace.get_tracer("app").start_as_current_span("request"):
            jobs = [queue.enqueue(tasks.crash), queue.enqueue(tasks.add, 1, 2, retry=Retry(1))]
            for _ in range(2):
                with contextlib.suppress(DuplicateJobError):
                    jobs.append(queue.enqueue(tasks.stop, job_id="one", unique=True))
            queue.connection.expire(queue.enqueue(tasks.die).key, 0)

        dead = tasks.Worker([queue], connection=queue.connection)
        for job in jobs[:2]:  # A worker takes these, and is never heard of again.
            queue.remove(job)
            dead.prepare_execution(job)
            dead.prepare_job_execution(job)
        queue.started_job_registry.cleanup(time.time() + 3600)
        tasks.Worker([queue], connection=queue.connection).work(burst=True)
        print(*(job.get_status().value for job in jobs))
    """
    assert compare(source) == "failed finished stopped\n"
    assert endings(receiver) == [
        ("add", "completed"),
        ("add", "lost"),
        ("crash", "lost"),
        ("stop", "cancelled"),
        ("unknown", "cancelled"),
    ]
    assert len(receiver.events("job_submitted")) == 4


def test_a_job_that_is_queued_again_ends_as_rq_recorded_it(compare, programs, receiver, redis):
    programs.write(RQ_TASKS, "tasks.py")
    source = """
        import logging, os
        from redis import Redis
        from rq import Queue, Repeat
        import tasks

        logging.disable()
        queue = Queue(connection=Redis.from_url(os.environ["REDIS_URL"]))
        queue.connection.flushall()
        jobs = [
            queue.enqueue(tasks.add, 1, 2, repeat=Repeat(times=2)),
            queue.enqueue(tasks.add, 1, 2, repeat=Repeat(times=1, interval=3600)),
            queue.enqueue(tasks.crash, repeat=Repeat(times=2)),
            queue.enqueue(tasks.later),
        ]
        tasks.Worker([queue], connection=queue.connection).work(burst=True)
        print(*(result.type.name for job in jobs for result in job.results()))
    """
    recorded = [*["SUCCESSFUL"] * 4, "FAILED", "MAX_RETRIES_EXCEEDED", "RETRIED"]
    assert compare(source).split() == recorded
    assert endings(receiver) == [
        *[("add", "completed")] * 4,
        ("crash", "failed"),
        *[("later", "failed")] * 2,
    ]
