"""Finding the locks that a store's getter may take: on the store, its class, a helper or a module.

We follow the names in the getter's code, and in the code that those lead to. Nothing is called.
"""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from types import CellType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from otelhooks.patching.kanban.code_names import names_in

_MAX_DEPTH = 4
_MAX_VISITS = 300
_LOCK_MODULES = ("_thread", "threading", "multiprocessing", "asyncio", "gevent", "eventlet")
_IMPLIED = {"__enter__", "__aenter__", "__getitem__", "__call__", "__wrapped__"}
_LIKE_A_LOCK = re.compile(r"(^|_)r?locks?($|_)|mutex", re.IGNORECASE)


class Place(NamedTuple):
    """Where a lock is kept. It is looked up for each read, since a store may make it later."""

    root: Any
    """A module's globals or a closure's cell, or None for the store."""
    path: tuple[str, ...]

    def locks(self, store: object, task_id: object) -> list[Any]:
        """The lock there; or, of a dict with a lock for each task, the one for `task_id`."""
        found: Any = store if self.root is None else self.root
        for name in self.path:
            found = _member(found, name)
        if isinstance(found, dict):
            with suppress(TypeError):
                found = dict.get(found, task_id)
        return [lock for lock in (found if type(found) is list else [found]) if is_lock(lock)]


def is_lock(value: object) -> bool:
    kinds = type(value).__mro__
    is_known = any(kind.__module__.partition(".")[0] in _LOCK_MODULES for kind in kinds)
    return is_known and hasattr(value, "acquire") and hasattr(value, "release")


def places_for(store: object, getter: Any) -> list[Place]:
    function = getattr(getter, "__func__", getter)
    functions, names = {function}, names_in(function) | _IMPLIED
    while True:  # Each method or helper that is met brings more names to follow.
        known, places = len(functions), []
        for place, value in _reachable(store, list(functions), names):
            if is_lock(value) or _LIKE_A_LOCK.search(place.path[-1]):
                places.append(place)
            if isinstance(value, FunctionType) and len(functions) < _MAX_VISITS:
                functions.add(value)
        if len(functions) == known:
            return places
        names = names.union(*map(names_in, functions))


def _reachable(store: object, functions: list[Any], names: set[str]) -> Iterator[tuple[Place, Any]]:
    """Nearest first."""
    unread: list[tuple[Place, Any, set[str]]] = [(Place(None, ()), store, names)]
    for function in functions:
        scope = getattr(function, "__globals__", {})
        unread.append((Place(scope, ()), scope, names_in(function)))
        for cell in getattr(function, "__closure__", None) or ():
            unread.append((Place(cell, ()), cell, {"cell_contents"}))
    seen: set[int] = set()
    for place, holder, wanted in unread:
        for name in wanted:
            value, further = _member(holder, name), Place(place.root, (*place.path, name))
            if value is _ABSENT or (id(value) in seen and value is not None):
                continue
            seen.add(id(value))
            yield further, value
            is_near = len(further.path) < _MAX_DEPTH and len(unread) < _MAX_VISITS
            if is_near and not is_lock(value) and _is_worth_opening(value):
                unread.append((further, value, names))


def _is_worth_opening(value: object) -> bool:
    return not isinstance(value, str | int | float | list | set | None) and (
        not isinstance(value, ModuleType) or value.__name__ not in _LOCK_MODULES
    )


_ABSENT = object()


def _member(holder: Any, name: str) -> Any:
    """An attribute or an item, without running a property or a `__getattr__`."""
    try:
        if type(holder) is dict:
            return holder.get(name, _ABSENT)
        if type(holder) is CellType:
            return holder.cell_contents
        found = inspect.getattr_static(holder, name, _ABSENT)
        if isinstance(found, MemberDescriptorType):  # A slot.
            return found.__get__(holder)
    except (AttributeError, TypeError, ValueError):
        return _ABSENT
    if isinstance(found, classmethod | staticmethod):
        return found.__func__
    return found.fget if isinstance(found, property) else found
