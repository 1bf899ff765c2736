"""The parts of OTLP JSON that we read. Attributes stay raw until someone asks for them."""

from typing import Annotated, Any

import msgspec
from msgspec import Raw

Attributes = dict[str, str]
"""Every value as text. A flag is `true` or `false`."""

MALFORMED = (ValueError, OverflowError, RecursionError, msgspec.MsgspecError)
"""The exceptions that parsing raises for a line that is not OTLP."""

_Amount = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_NO_ATTRIBUTES = Raw(b"[]")


class _OtlpMessage(msgspec.Struct, rename="camel", gc=False):
    pass


class _Value(_OtlpMessage):
    string_value: str | None = None
    int_value: str | int | None = None
    double_value: str | float | None = None
    bool_value: bool | None = None
    array_value: "_Array | None" = None
    kvlist_value: Any = None

    def text(self) -> str:
        if self.bool_value is not None:
            return "true" if self.bool_value else "false"
        if self.int_value is not None:
            return str(self.int_value)
        if self.double_value is not None:
            return str(self.double_value)
        if self.array_value is not None:
            return ", ".join(value.text() for value in self.array_value.values)
        return self.string_value or str(self.kvlist_value or "")


class _Array(_OtlpMessage):
    values: tuple[_Value, ...] = ()


class _Pair(_OtlpMessage):
    key: str
    value: _Value = msgspec.field(default_factory=_Value)


class EventRecord(_OtlpMessage):
    """An event on a span, or a log record."""

    time_unix_nano: _Amount = 0
    name: str = ""
    event_name: str = ""
    attributes: Raw = _NO_ATTRIBUTES
    trace_id: str = ""
    span_id: str = ""


class SpanStatus(_OtlpMessage):
    code: int | str = 0


class SpanLink(_OtlpMessage):
    trace_id: str = ""
    span_id: str = ""


class SpanRecord(_OtlpMessage):
    trace_id: str
    span_id: str
    name: str
    start_time_unix_nano: _Amount
    end_time_unix_nano: _Amount
    parent_span_id: str = ""
    attributes: Raw = _NO_ATTRIBUTES
    events: tuple[EventRecord, ...] = ()
    links: tuple[SpanLink, ...] = ()
    status: SpanStatus | None = None

    def has_failed(self) -> bool:
        return self.status is not None and self.status.code in (2, "2", "STATUS_CODE_ERROR")


class DataPoint(_OtlpMessage):
    time_unix_nano: _Amount
    start_time_unix_nano: _Amount = 0
    attributes: Raw = _NO_ATTRIBUTES
    as_int: int = 0
    as_double: float = 0
    count: _Amount = 0
    sum: float = 0
    min: float | None = None
    max: float | None = None
    bucket_counts: tuple[Annotated[int, msgspec.Meta(ge=0, le=2**50)], ...] = ()
    explicit_bounds: tuple[float, ...] = ()


class DataPoints(_OtlpMessage):
    data_points: tuple[DataPoint, ...] = ()
    aggregation_temporality: int | str = 0

    def are_deltas(self) -> bool:
        return self.aggregation_temporality in (1, "1", "AGGREGATION_TEMPORALITY_DELTA")


class MetricRecord(_OtlpMessage):
    name: str
    sum: DataPoints | None = None
    histogram: DataPoints | None = None
    exponential_histogram: DataPoints | None = None


class InstrumentationScope(_OtlpMessage):
    name: str = ""


class ScopeBatch(_OtlpMessage):
    """What one instrumentation scope sent."""

    scope: InstrumentationScope = msgspec.field(default_factory=InstrumentationScope)
    spans: tuple[SpanRecord, ...] = ()
    log_records: tuple[EventRecord, ...] = ()
    metrics: tuple[MetricRecord, ...] = ()


class Resource(_OtlpMessage):
    attributes: Raw = _NO_ATTRIBUTES


class ResourceBatch(_OtlpMessage):
    """What one process sent, of one signal."""

    resource: Resource = msgspec.field(default_factory=Resource)
    scope_spans: tuple[ScopeBatch, ...] = ()
    scope_logs: tuple[ScopeBatch, ...] = ()
    scope_metrics: tuple[ScopeBatch, ...] = ()

    def scopes(self) -> tuple[ScopeBatch, ...]:
        return self.scope_spans + self.scope_logs + self.scope_metrics


class _ExportRequest(_OtlpMessage):
    resource_spans: tuple[ResourceBatch, ...] | None = None
    resource_logs: tuple[ResourceBatch, ...] | None = None
    resource_metrics: tuple[ResourceBatch, ...] | None = None


# Not strict, since OTLP writes its integers as strings.
_export_request_from = msgspec.json.Decoder(_ExportRequest, strict=False).decode
_pairs_from = msgspec.json.Decoder(list[_Pair]).decode


def batches(line: bytes) -> list[ResourceBatch]:
    request = _export_request_from(line)
    signals = (request.resource_spans, request.resource_logs, request.resource_metrics)
    if signals == (None, None, None):
        raise ValueError("not OTLP")
    return [batch for signal in signals for batch in signal or ()]


def attributes(raw: Raw | bytes) -> Attributes:
    return {pair.key: pair.value.string_value or pair.value.text() for pair in _pairs_from(raw)}
