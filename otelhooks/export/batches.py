"""Reading the SDK's spans and logs: how a request groups them, and roughly how large they are."""

from collections.abc import Iterable, Mapping
from typing import Any

_NUMBER = 8
_OVERHEAD = 100
"""Bytes for the ids and times of a span, an event, a link or a log."""


def by_origin(batch: Iterable[Any]) -> Iterable[list[list[Any]]]:
    """For each resource, a list of items for each of its instrumentation scopes."""
    groups: dict[int, dict[int, list[Any]]] = {}
    for item in batch:
        scopes = groups.setdefault(id(item.resource), {})
        scopes.setdefault(id(item.instrumentation_scope), []).append(item)
    return (list(scopes.values()) for scopes in groups.values())


def pairs(attributes: Any) -> Iterable[tuple[str, Any]]:
    """The attributes' items, by way of a plain dict: the SDK's own mapping is slow to iterate."""
    return attributes.copy().items() if attributes else ()


def size_of_span(span: Any) -> int:
    size = _OVERHEAD + len(span.name) + _size_of_attributes(span.attributes)
    for part in (*span.events, *span.links):
        size += _OVERHEAD + _size_of_attributes(part.attributes)
    return size + len(span.status.description or "")


def size_of_log(log: Any) -> int:
    return (
        _OVERHEAD + _size_of_attributes(log.log_record.attributes) + _size_of(log.log_record.body)
    )


def _size_of_attributes(attributes: Any) -> int:
    """It runs for each span in the program's thread, so common values take no further call."""
    size = 0
    for key, value in attributes.copy().items() if attributes else ():
        size += len(key)
        if type(value) is str and value.isascii():
            size += len(value)
        else:
            size += _NUMBER if type(value) in (int, bool, float) else _size_of(value)
    return size


def _size_of(value: object) -> int:
    if isinstance(value, str | bytes):
        return len(value) * (1 if value.isascii() or isinstance(value, bytes) else 3)
    if isinstance(value, tuple | list):
        return sum(map(_size_of, value))
    if isinstance(value, Mapping):
        return sum(_size_of(key) + _size_of(each) for key, each in value.items())
    return _NUMBER
