"""Roughly how much memory a value holds, so that whatever keeps values can have a cap in bytes."""

from collections import deque
from functools import partial
from types import GetSetDescriptorType
from typing import Any

from otelhooks.core.payloads import Unread

MIB = 2**20

_ITEM = 50
_CONTAINER = 150
_MAX_OPENED = 10_000
"""How many containers of one value we look into, which bounds the time that weighing takes."""
_NUMBERS = frozenset({int, float, bool, type(None)})


def weight(value: object) -> int:
    """The bytes of the text and arrays in `value`, plus a little for each item."""
    size, items = 0, [value]
    opened: set[int] = set()
    for item in items:  # It grows as we go.
        kind = type(item)
        if kind is str:
            size += len(item)  # type: ignore[arg-type]
        elif kind not in _NUMBERS and id(item) not in opened and len(opened) < _MAX_OPENED:
            opened.add(id(item))
            size += _open(item, kind, items)
    return size + _ITEM * len(items)


def _open(value: Any, kind: type, items: list[Any]) -> int:
    """Add the parts of `value` to `items`, and return its own size.

    Only data is followed. Any other object, such as a client, lives on whether or not we hold it.
    """
    if issubclass(kind, dict):
        items += dict.values(value)
    elif issubclass(kind, (list, tuple, set, frozenset, deque)):
        items += value
    elif issubclass(kind, (str, bytes, bytearray)):
        return len(value)
    elif kind is Unread:
        items += value.read.args if type(value.read) is partial else ()
    elif _is_a_record(kind):
        items += getattr(value, "__dict__", {}).values()
    elif type(getattr(kind, "nbytes", None)) is GetSetDescriptorType:  # An array, written in C.
        return int(value.nbytes)
    return _CONTAINER


def _is_a_record(kind: type) -> bool:
    return hasattr(kind, "__dataclass_fields__") or hasattr(kind, "__pydantic_fields_set__")
