"""Roughly how many characters a span or a log will take in a request."""

from collections.abc import Mapping
from typing import Any

_OVERHEAD = 50


def of_span(span: Any) -> int:
    return sum(_OVERHEAD + _of(part.attributes) for part in (span, *span.events))


def of_log(log: Any) -> int:
    body = log.log_record.body
    return _OVERHEAD + _of(log.log_record.attributes) + (len(body) if isinstance(body, str) else 0)


def _of(value: object) -> int:
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, tuple | list):
        return sum(map(_of, value))
    if isinstance(value, Mapping):
        return sum(len(key) + _of(each) for key, each in value.items())
    return 8
