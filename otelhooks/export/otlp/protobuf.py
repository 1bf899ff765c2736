"""Spans and logs as OTLP's protobuf messages.

The SDK's encoder builds each attribute anew, and that is most of what it costs. Most of a
subscriber's attributes never change, so this one remembers their bytes.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otelhooks.export.batches import by_origin, pairs

_LONGEST_REMEMBERED = 256
# A span's flags say that we know whether its parent is in another process, and whether it is.
_LOCAL, _REMOTE = 0x100, 0x300


def spans(batch: Iterable[Any]) -> Any:
    request = ExportTraceServiceRequest()
    for scopes in by_origin(batch):
        of_resource = _with_resource(request.resource_spans.add(), scopes[0][0].resource)
        for items in scopes:
            of_scope = _with_scope(of_resource.scope_spans.add(), items[0].instrumentation_scope)
            for span in items:
                _fill_span(of_scope.spans.add(), span)
    return request


def logs(batch: Iterable[Any]) -> Any:
    request = ExportLogsServiceRequest()
    for scopes in by_origin(batch):
        of_resource = _with_resource(request.resource_logs.add(), scopes[0][0].resource)
        for items in scopes:
            of_scope = _with_scope(of_resource.scope_logs.add(), items[0].instrumentation_scope)
            for log in items:
                _fill_log(of_scope.log_records.add(), log.log_record, log.dropped_attributes)
    return request


def _with_resource(message: Any, resource: Any) -> Any:
    message.schema_url = resource.schema_url
    _add_attributes(message.resource, resource.attributes)
    return message


def _with_scope(message: Any, scope: Any) -> Any:
    if scope is not None:
        message.schema_url = scope.schema_url or ""
        message.scope.name, message.scope.version = scope.name or "", scope.version or ""
        _add_attributes(message.scope, scope.attributes)
    return message


def _fill_span(message: Any, span: Any) -> None:
    context, parent, status = span.context, span.parent, span.status
    _fill_ids(message, context)
    if parent is not None:
        message.parent_span_id = parent.span_id.to_bytes(8)
    message.flags = _REMOTE if parent is not None and parent.is_remote else _LOCAL
    if context.trace_state:
        message.trace_state = context.trace_state.to_header()
    message.name, message.kind = span.name or "", span.kind.value + 1
    message.start_time_unix_nano, message.end_time_unix_nano = span.start_time, span.end_time
    _add_attributes(message, span.attributes, span.dropped_attributes)
    for event in span.events:
        added = message.events.add(name=event.name, time_unix_nano=event.timestamp)
        _add_attributes(added, event.attributes, event.dropped_attributes)
    for link in span.links:
        added = message.links.add(flags=_REMOTE if link.context.is_remote else _LOCAL)
        _fill_ids(added, link.context)
        _add_attributes(added, link.attributes, link.dropped_attributes)
    message.dropped_events_count = span.dropped_events
    message.dropped_links_count = span.dropped_links
    message.status.code = status.status_code.value
    if status.description:
        message.status.message = status.description


def _fill_log(message: Any, record: Any, dropped_attributes: int) -> None:
    if record.trace_id:
        _fill_ids(message, record)
    message.flags = int(record.trace_flags or 0)
    message.time_unix_nano = record.timestamp or 0
    message.observed_time_unix_nano = record.observed_timestamp or 0
    message.severity_number = getattr(record.severity_number, "value", record.severity_number or 0)
    message.severity_text = record.severity_text or ""
    message.event_name = record.event_name or ""
    _fill_value(message.body, record.body)
    _add_attributes(message, record.attributes, dropped_attributes)


def _fill_ids(message: Any, holder: Any) -> None:
    message.trace_id, message.span_id = holder.trace_id.to_bytes(16), holder.span_id.to_bytes(8)


def _add_attributes(message: Any, attributes: Any, dropped: int = 0) -> None:
    """Add attributes by merging cached bytes: protobuf reads joined messages as one."""
    kind: type = type(message)
    encoded = [
        _remembered(kind, key, value)
        if (type(value) is str and len(value) <= _LONGEST_REMEMBERED) or type(value) in (int, bool)
        else _with_only(kind, key, value)
        for key, value in pairs(attributes)
    ]
    message.MergeFromString(b"".join(encoded))
    if dropped := dropped + encoded.count(b""):
        message.dropped_attributes_count = dropped


def _with_only(kind: type, key: str, value: object) -> bytes:
    """The bytes of a `kind` message with only this attribute. Empty if OTLP can't carry it."""
    message = kind()
    try:
        _fill_value(message.attributes.add(key=key).value, value)
    except (TypeError, ValueError):  # Such as a lone surrogate, or an int past 64 bits.
        return b""
    return bytes(message.SerializeToString())


_remembered = lru_cache(maxsize=4096, typed=True)(_with_only)


def _fill_value(message: Any, value: object) -> None:
    match value:
        case None:
            message.SetInParent()
        case str():
            message.string_value = value
        case bool():
            message.bool_value = value
        case int():
            message.int_value = value
        case float():
            message.double_value = value
        case bytes():
            message.bytes_value = value
        case Sequence():
            message.array_value.SetInParent()
            for item in value:
                _fill_value(message.array_value.values.add(), item)
        case Mapping():
            message.kvlist_value.SetInParent()
            for key, item in value.items():
                _fill_value(message.kvlist_value.values.add(key=str(key)).value, item)
        case _:
            raise TypeError(f"OTLP has no type for a {type(value).__name__}")
