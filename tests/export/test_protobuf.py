"""Our encoder says what the SDK's own does."""

from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits

from otelhooks.export.otlp import protobuf
from otelhooks.runtime.sdk.logs import logs_api
from tests.support.memory import Memory, encode_logs, encode_spans

# 1, 1.0 and True are equal, and must not stand in for each other once remembered.
scalars = st.one_of(
    st.sampled_from([0, 1, 0.0, 1.0, False, True, "", "é" * 300]),
    st.text(max_size=5),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
)
values = scalars | st.lists(st.text(max_size=3), max_size=2) | st.lists(st.booleans(), max_size=2)
attributes = st.dictionaries(st.sampled_from("abcdé"), values)
bodies = st.recursive(
    scalars | st.binary(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def elsewhere(is_remote):
    state = trace.TraceState([("vendor", "a"), ("other", "b")])
    return trace.SpanContext(2**127 + 5, 7, is_remote, trace.TraceFlags(1), state)


@seeded
@given(
    attributes, attributes, st.sampled_from(trace.SpanKind), st.sampled_from([None, True, False])
)
def test_spans_are_encoded_as_the_sdk_encodes_them(own, of_parts, kind, parent_is_remote):
    memory = Memory(
        resource=Resource(of_parts, "https://example.com/resource"),
        span_limits=SpanLimits(max_attributes=3, max_events=1, max_links=1),
    )
    library = memory.tracer_provider.get_tracer("library", "1", "https://example.com/scope", own)
    parent = trace.NonRecordingSpan(elsewhere(bool(parent_is_remote)))
    above = None if parent_is_remote is None else trace.set_span_in_context(parent)
    links = [trace.Link(elsewhere(not parent_is_remote), of_parts)] * 2
    for tracer in (library, memory.tracer, library):
        span = tracer.start_span("wörk", above, kind, own, links)
        span.add_event("evicted")
        span.add_event("kept", of_parts)
        if tracer is library:
            span.set_status(trace.StatusCode.ERROR, "it failed")
        span.end()
    spans = memory._spans.get_finished_spans()
    assert len(spans) == 3
    assert protobuf.spans(spans) == encode_spans(spans)


@seeded
@given(attributes, bodies)
def test_logs_are_encoded_as_the_sdk_encodes_them(own, body):
    memory = Memory()
    logger = memory.logger_provider.get_logger("app", "1")
    logger.emit(body=body, attributes=own)
    with memory.tracer.start_as_current_span("request"):
        warning = {"severity_number": logs_api.SeverityNumber.WARN, "severity_text": "WARN"}
        logger.emit(timestamp=5, body=body, event_name="a.b", attributes=own, **warning)
    logs = memory._logs.get_finished_logs()
    assert len(logs) == 2
    assert protobuf.logs(logs) == encode_logs(logs)


def test_an_attribute_that_otlp_cannot_carry_is_counted_and_the_rest_goes():
    memory = Memory()
    memory.tracer.start_span("work", attributes={"a": "\ud800", "b": 2**70, "c": 1}).end()
    request = protobuf.spans(memory._spans.get_finished_spans())
    (span,) = request.resource_spans[0].scope_spans[0].spans
    assert [each.key for each in span.attributes] == ["c"]
    assert span.dropped_attributes_count == 2
