"""What a sampler leaves of a trace that it drops: the slow calls and the denials."""

import threading

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import sampling

from otelhooks import HookResult, add_hook, decide, fire_hook, operation
from otelhooks.telemetry.slow_calls.cause import Samples
from tests.support.memory import Memory

SAMPLERS = {"ratio": sampling.TraceIdRatioBased(0), "parent": sampling.ParentBasedTraceIdRatio(0)}


@pytest.mark.parametrize("mode", ["all", "slow"])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_slow_calls_line_is_exported_in_its_trace(sampler, mode, monkeypatch):
    sampled, add = threading.Event(), Samples.add
    monkeypatch.setattr(Samples, "add", lambda *args: (add(*args), sampled.set()))
    telemetry = Memory(sampler=SAMPLERS[sampler]).instrument(slow_ms=0, handler_spans=mode)
    add_hook("a.b", lambda _: sampled.wait())
    with telemetry.tracer.start_as_current_span("request") as request:
        fire_hook("a.b")
    (span,) = telemetry.spans()
    assert span.attributes["otelhooks.slow_at"].startswith(__file__)
    assert int.from_bytes(span.trace_id) == request.get_span_context().trace_id


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_denial_is_exported_and_an_allowed_call_is_not(sampler):
    telemetry = Memory(sampler=SAMPLERS[sampler]).instrument(slow_ms=60_000, events="span")
    add_hook("a.b", lambda event: HookResult.deny("no") if event.extra["n"] else None)
    decide("a.b", {"n": 0})
    decide("a.b", {"n": 1})
    assert telemetry.span("hook ").outcome == "deny"
    assert telemetry.event("a.b").data == {"n": 1}
    assert telemetry.dropped() == {("event", "unsampled"): 1}


def test_an_unsampled_call_leaves_the_exemplar_of_a_sampled_one():
    telemetry = Memory().instrument()
    for is_sampled in (1, 0):
        parent = trace.NonRecordingSpan(trace.SpanContext(1, 1, True, trace.TraceFlags(is_sampled)))
        with trace.use_span(parent), operation("llm", name="model") as request:
            request.set(output_tokens=7)
    (point,) = telemetry.points("gen_ai.client.token.usage")
    assert [each.span_id for each in point.exemplars] == [telemetry.span("chat").id]
