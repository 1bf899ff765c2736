"""Copies that keep observers, and later delivery, from sharing containers with the emitter."""

import copy
from typing import Any, TypeVar

from otelhooks.core.interrupts import let_through

T = TypeVar("T")

_CONTAINERS = (dict, list, set, tuple)
_MAX_DEPTH = 100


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
    twin: T = _copy(value, {}, 0)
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
        twin: Any = copy.copy(value)
        copies[id(value)] = twin
        if not isinstance(twin, set):
            for key, item in list(twin.items() if isinstance(twin, dict) else enumerate(twin)):
                if isinstance(item, _CONTAINERS):
                    twin[key] = _copy(item, copies, depth + 1)
    except Exception as error:  # A frozen subclass can't be assigned to, and is safe to share.
        let_through(error)
        twin = copies[id(value)] = value
    return twin
