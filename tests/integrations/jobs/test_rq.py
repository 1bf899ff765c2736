"""rq, with a real Redis and a worker in another process."""

from pathlib import Path

from tests.support.jobs import assert_in_the_submitters_trace, endings

PROGRAMS = Path(__file__).with_name("programs")

RQ_TASKS = (PROGRAMS / "rq_tasks.py").read_text()


RQ = (PROGRAMS / "rq_submissions.py").read_text()


def test_each_job_ends_as_rq_recorded_it(compare, programs, receiver, redis):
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


def test_an_abandoned_job_is_lost_and_a_stopped_or_expired_one_cancelled(
    compare, programs, receiver, redis
):
    programs.write(RQ_TASKS, "tasks.py")
    source = (PROGRAMS / "rq_abandoned.py").read_text()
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
