"""Jobs that are abandoned, stopped, expired or refused."""

import contextlib
import logging
import os
import time

import tasks
from opentelemetry import trace
from redis import Redis
from rq import Queue, Retry
from rq.exceptions import DuplicateJobError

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
