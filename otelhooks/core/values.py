"""Copying, comparing and weighing what a payload holds, which may be any of the program's values.

Copies keep observers, and later delivery, from sharing containers with the emitter. A weight is
roughly the memory that a value holds, so that whatever keeps values can have a cap in bytes.
"""

import copy
from collections import deque
from functools import partial
from types import GetSetDescriptorType
from typing import Any, TypeVar

from otelhooks.core.interrupts import let_through
from otelhooks.core.payloads import Unread

T = TypeVar("T")

MIB = 2**20

_CONTAINERS = (dict, list, set, tuple)
_MAX_DEPTH = 100
_ITEM_BYTES = 50
_CONTAINER_BYTES = 150
_MAX_OPENED = 10_000
"""How many containers of one value we look into, which bounds the time that weighing takes."""
_NUMBERS = frozenset({int, float, bool, type(None)})


def snapshot(payload: T) -> T:
    """Copy a payload with its dicts, lists and sets. Other objects in it are shared."""
    twin = copy.copy(payload)
    copies: dict[int, Any] = {}
    state = getattr(twin, "__dict__", {})
    for name, value in state.items():
        if isinstance(value, _CONTAINERS):
            state[name] = _copy(value, copies, 0)
    for name in getattr(twin, "__slots__", ()):
        if isinstance(value := getattr(twin, name, None), _CONTAINERS) and name != "__dict__":
            object.__setattr__(twin, name, _copy(value, copies, 0))
    return twin


def copied(value: T) -> T:
    """One value, with its dicts, lists and sets copied."""
    twin: T = _copy(value, {}, 0) if isinstance(value, _CONTAINERS) else value
    return twin


def differs(one: object, other: object) -> bool:
    """`one != other`, or True for values, such as arrays, whose comparison raises."""
    try:
        return one is not other and bool(one != other)
    except Exception as error:
        let_through(error)
        return True


def _copy(value: Any, copies: dict[int, Any], depth: int) -> Any:
    if not isinstance(value, _CONTAINERS) or depth > _MAX_DEPTH:
        return value
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, tuple):
        if type(value) is not tuple:
            return value
        return tuple(_copy(item, copies, depth + 1) for item in value)
    try:
        twin: Any = value.copy() if type(value) in _CONTAINERS else copy.copy(value)
        copies[id(value)] = twin
        if not isinstance(twin, set):
            for key, item in list(twin.items() if isinstance(twin, dict) else enumerate(twin)):
                if isinstance(item, _CONTAINERS):
                    twin[key] = _copy(item, copies, depth + 1)
    except Exception as error:  # A frozen subclass can't be assigned to, and is safe to share.
        let_through(error)
        twin = copies[id(value)] = value
    return twin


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
    return size + _ITEM_BYTES * len(items)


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
    return _CONTAINER_BYTES


def _is_a_record(kind: type) -> bool:
    return hasattr(kind, "__dataclass_fields__") or hasattr(kind, "__pydantic_fields_set__")
