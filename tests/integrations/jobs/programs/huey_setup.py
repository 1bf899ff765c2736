"""How each huey program begins: a queue, and a worker that empties it."""

import contextlib
import logging

from huey import MemoryHuey
from huey.exceptions import HueyException
from opentelemetry import trace

logging.disable()
request = trace.get_tracer("app").start_as_current_span("request")
huey = MemoryHuey()


@huey.task()
def add(*numbers):
    return sum(numbers)


def work():
    while len(huey):
        with contextlib.suppress(HueyException, TypeError):
            huey.execute(huey.dequeue())
