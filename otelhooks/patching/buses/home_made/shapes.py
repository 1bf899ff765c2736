"""Telling subscribers, and what holds them, from the rest of a bus's data."""

from collections import deque
from collections.abc import Iterable, Mapping
from enum import Enum
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

_MAPPINGS = (dict, WeakKeyDictionary, WeakValueDictionary)
_CONTAINERS = (list, tuple, set, frozenset, deque, WeakSet, *_MAPPINGS)
_OF_A_DICT: tuple[type, ...] = (type({}.keys()), type({}.values()))

_SAMPLE = 8
"""How many items of a container we look at. It may be a long history of events."""


def is_subscriber(value: object) -> bool:
    """A class is more likely a topic."""
    return callable(value) and not isinstance(value, type)


def is_container(value: object) -> bool:
    return isinstance(value, _CONTAINERS + _OF_A_DICT)


def is_topic(key: object, value: object) -> bool:
    """The key of a single subscriber may be a token, of which there is no end."""
    return isinstance(key, str | Enum | type) and is_container(value)


def has_items(value: object) -> bool:
    """Whether it is a container with more in it than empty ones."""
    return is_container(value) and bool(_sample(value))


def leads_to_subscribers(value: Any, calls: Iterable[str], depth: int = 4) -> bool:
    """Whether it is a container of them, or an object on which one of `calls` can be called."""
    if not is_container(value):
        return any(is_subscriber(getattr(value, name, None)) for name in calls)
    keys = list(value)[:1] if isinstance(value, Mapping) else []
    return depth > 0 and any(
        is_subscriber(each) or leads_to_subscribers(each, calls, depth - 1)
        for each in (*_sample(value), *keys)
    )


def _sample(container: Any) -> list[Any]:
    # Copied first, since another thread may change it.
    items = list(container.values() if isinstance(container, Mapping) else container)
    return list(islice((each for each in items if not is_container(each) or each), _SAMPLE))
