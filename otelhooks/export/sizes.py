"""Roughly how many bytes a span or a log holds, in memory and in a request."""

from collections.abc import Mapping
from typing import Any

from otelhooks.export.batches import pairs

_OVERHEAD = 100


def of_span(span: Any) -> int:
    size = _OVERHEAD + len(span.name) + _of_attributes(span.attributes)
    for part in (*span.events, *span.links):
        size += _OVERHEAD + _of_attributes(part.attributes)
    return size + len(span.status.description or "")


def of_log(log: Any) -> int:
    return _OVERHEAD + _of_attributes(log.log_record.attributes) + _of(log.log_record.body)


def _of_attributes(attributes: Any) -> int:
    size = 0
    for key, value in pairs(attributes):
        size += len(key) + (len(value) if type(value) is str and value.isascii() else _of(value))
    return size


def _of(value: object) -> int:
    if type(value) in (int, bool, float):
        return 8
    if isinstance(value, str | bytes):
        return len(value) * (1 if value.isascii() or isinstance(value, bytes) else 3)
    if isinstance(value, tuple | list):
        return sum(map(_of, value))
    if isinstance(value, Mapping):
        return sum(_of(key) + _of(each) for key, each in value.items())
    return 8
