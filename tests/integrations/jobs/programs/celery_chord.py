"""Runs a chord that has to poll, and sends a task that no worker knows."""

import logging
import os
import threading

from celery import Celery, chord, signals
from celery.contrib.testing.worker import start_worker
from opentelemetry import trace

logging.disable()
app = Celery(broker=os.environ["REDIS_URL"], backend="file://.")  # Redis needs no polling.
app.conf.result_chord_retry_interval = 0.01
polled = threading.Event()
signals.task_retry.connect(lambda **_: polled.set(), weak=False)


@app.task
def part():
    return polled.wait()


@app.task
def total(parts):
    return sum(parts)


with start_worker(app, pool="threads", concurrency=3, perform_ping_check=False):
    with trace.get_tracer("app").start_as_current_span("request"):
        results = app.send_task("absent"), chord([part.s(), part.s()])(total.s())
    print(results[1].get(interval=0.01), results[0].state)
