"""Jobs that end in each way. A test copies this to `tasks.py`."""

import os
import signal

import rq.command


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
