"""Firing an event with telemetry, beside the same signals written by hand on the same SDK."""

import time

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider, sampling

import otelhooks
from benchmarks.dispatch import EVENT, MOVE, ours
from benchmarks.timing import best, per_call, show
from otelhooks.runtime.sdk.logs import logs_sdk

CALLS = 300


class Discard:
    def on_emit(self, log): ...
    def enabled(self, **_):
        return True


def providers(sampler):
    """The SDK does all its own work, and nothing is exported."""
    tracing = TracerProvider(sampler, shutdown_on_exit=False)
    tracing.add_span_processor(SpanProcessor())
    logging = logs_sdk().LoggerProvider(shutdown_on_exit=False)
    logging.add_log_record_processor(Discard())
    return tracing, logging, MeterProvider([InMemoryMetricReader()], shutdown_on_exit=False)


def by_hand(tracing, logging, metering):
    """One log event and its count; and for each subscriber, a span and a duration."""
    tracer, logger, meter = (
        tracing.get_tracer("a"),
        logging.get_logger("a"),
        metering.get_meter("a"),
    )
    events, durations = meter.create_counter("events"), meter.create_histogram("durations")
    subscribers = [(f"subscriber{number}", lambda event: None) for number in range(3)]

    def fire():
        labels = {"event": EVENT, "source": "program"}
        logger.emit(timestamp=time.time_ns(), event_name=EVENT, attributes={**labels, **MOVE})
        events.add(1, labels)
        for name, subscriber in subscribers:
            known = {"event": EVENT, "subscriber": name}
            code = {"code.function.name": name, "code.file.path": __file__, "code.line.number": 1}
            with tracer.start_as_current_span(name, attributes={**known, **code}) as span:
                began = time.perf_counter()
                subscriber(MOVE)
                seconds = time.perf_counter() - began
                span.set_attributes({"outcome": "allow", "slow": seconds > 0.1})
                durations.record(seconds, {**known, "outcome": "allow"})

    return fire


def compare(title, must=None, sampler=sampling.ALWAYS_ON, **settings):
    """Inside a request's span, as in a server. Outside one, we would add a fourth span."""
    sdk = providers(sampler)
    otelhooks.instrument(*sdk, events="log", **settings)
    three, hand = ours(3), by_hand(*sdk)
    with sdk[0].get_tracer("app").start_as_current_span("request"):
        mine, theirs = best(lambda: per_call(three, CALLS), lambda: per_call(hand, CALLS))
    otelhooks.uninstrument()
    show(title, mine, "by hand", theirs, must)


def main():
    compare("A log event, three spans and metrics", must=1.0)
    compare('  with handler_spans="slow"', must=0.2, handler_spans="slow")
    compare("  in a trace that is not sampled", sampler=sampling.ALWAYS_OFF)


if __name__ == "__main__":
    main()
