"""Two threads create the same instrument at the same moment."""

import threading
from concurrent.futures import ThreadPoolExecutor

from opentelemetry import metrics
from opentelemetry.sdk.metrics._internal.instrument import Counter

import otelhooks

build, together = Counter.__init__, threading.Barrier(2)


def build_once_another_thread_could_ask(*args, **kwargs):
    try:
        together.wait(0.2)
    except threading.BrokenBarrierError:
        together.reset()
    build(*args, **kwargs)


def work(number):
    otelhooks.fire_hook("a.b")
    metrics.get_meter("app").create_counter("requests").add(1)


Counter.__init__ = build_once_another_thread_could_ask
with ThreadPoolExecutor(2) as pool:
    print(len(list(pool.map(work, range(2)))))
