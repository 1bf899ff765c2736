import time

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otelhooks
from otelhooks.telemetry.spans.links import MAX_LINKS


def spans_of(subscriber, slow_ms):
    traces = TracerProvider()
    traces.add_span_processor(SimpleSpanProcessor(spans := InMemorySpanExporter()))
    tracer = traces.get_tracer("app")
    otelhooks.instrument(traces, slow_ms=slow_ms, handler_spans="slow")
    with tracer.start_as_current_span("request"):
        earlier = tracer.start_span("began before the call", start_time=time.time_ns() - 10**9)
        otelhooks.add_hook("a.b", lambda _: subscriber(tracer) or earlier.end())
        otelhooks.fire_hook("a.b")
    return {span.context.span_id: span for span in spans.get_finished_spans()}


def test_the_first_slow_call_links_to_the_longest_spans_inside_it():
    def subscriber(tracer):
        for _ in range(2 * MAX_LINKS):
            tracer.start_span("SELECT").end()
        with tracer.start_as_current_span("GET"):
            time.sleep(0.05)

    spans = spans_of(subscriber, slow_ms=10)
    (call,) = (span for span in spans.values() if span.name.startswith("hook "))
    linked = sorted(spans[link.context.span_id].name for link in call.links)
    assert linked == ["GET", *["SELECT"] * (MAX_LINKS - 1)]


def test_a_quick_call_gets_no_span_for_having_spans_inside_it():
    spans = spans_of(lambda tracer: tracer.start_span("SELECT").end(), slow_ms=60_000)
    assert sorted(s.name for s in spans.values()) == ["SELECT", "began before the call", "request"]
