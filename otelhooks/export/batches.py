"""Reading a batch of the SDK's spans or logs, for either of OTLP's encodings."""

from collections.abc import Iterable
from typing import Any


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
