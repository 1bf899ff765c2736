"""Tasks that end in each way. A test copies this to `tasks.py`."""

import os
import signal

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
