"""How each dramatiq program begins: a queue, and a worker that empties it."""

import logging
import os

import dramatiq
from dramatiq.brokers.redis import RedisBroker
from opentelemetry import trace

logging.disable()
request = trace.get_tracer("app").start_as_current_span("request")
dramatiq.set_broker(broker := RedisBroker(url=os.environ["REDIS_URL"]))
broker.flush_all()
broker.emit_after("process_boot")


def work():
    worker = dramatiq.Worker(broker, worker_threads=1, worker_timeout=20)
    worker.start()
    broker.join("default")
    worker.join()
    worker.stop()
