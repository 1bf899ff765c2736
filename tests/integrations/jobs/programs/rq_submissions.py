"""Submits and cancels jobs in each way, and runs a worker in another process."""

import os
import subprocess
import sys

import tasks
from opentelemetry import trace
from redis import Redis
from rq import Queue, Retry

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
