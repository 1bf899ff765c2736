"""Finding the locks and connections that a getter may use: on the store, a helper or a module.

We follow the expressions in the getter's code, and in the functions that those lead to. Nothing of
the program's is called. Not even `isinstance` is used on its objects: that would wake a lazy one.
"""

import inspect
import re
import sys
from collections.abc import Iterator
from types import BuiltinFunctionType, CellType, FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

from otelhooks.boards.libraries import libraries
from otelhooks.boards.stores.code_names import Chain, chains_in
from otelhooks.core.interrupts import let_through, suppress

_MAX_FUNCTIONS = 40
_IMPLIED = ("__enter__", "__aenter__", "__getitem__")
_LIKE_A_LOCK = re.compile(r"(^|_)locks?($|_)|mutex", re.IGNORECASE)
_LOCK_CLASS = re.compile(r"(?<!R)(Lock|Mutex|Semaphore)(?![a-z])")
_FILE_LOCKING = {"flock", "lockf", "locking", "O_EXCL"}
_ABSENT = object()


class Place(NamedTuple):
    """Where a value is kept. A lock is looked up for each read, since a store may make it later."""

    root: Any
    """A module's globals or a closure's cell, or None for the store."""
    path: tuple[str, ...] = ()

    def below(self, name: str) -> "Place":
        return Place(self.root, (*self.path, name))

    def value(self, store: object) -> Any:
        found = store if self.root is None else self.root
        for name in self.path:
            found = _member(found, name)
        return found

    def locks(self, store: object, task_id: object) -> list[Any]:
        """The lock there; or, of a dict with a lock for each task, the one for `task_id`."""
        found = self.value(store)
        if issubclass(type(found), dict):
            with suppress(TypeError):
                found = dict.get(found, task_id)
        return [lock for lock in (found if type(found) is list else [found]) if _is_lock(lock)]

    def unknown_lock(self, store: object) -> Any:
        """What is there, if it looks like a lock that we can't ask whether it is free."""
        found = self.value(store)
        if self.path[-1] in _FILE_LOCKING and type(found) in (BuiltinFunctionType, int):
            return found
        kind = _lock_class_of(found)
        return None if kind is None or _is_of_a_known_library(kind) else found


def places_for(store: object, getter: Any) -> list[Place]:
    name = getattr(getter, "__name__", "")
    inherited = (vars(cls).get(name) for cls in type(store).__mro__)  # For `super()`.
    unread = [(f, Place(None)) for f in (getattr(getter, "__func__", getter), *inherited)]
    read: set[tuple[int, int]] = set()
    places: dict[tuple[int, tuple[str, ...]], Place] = {}
    for function, receiver in unread:
        if type(function) is not FunctionType or len(read) >= _MAX_FUNCTIONS:
            continue
        if (key := (id(function), id(receiver.value(store)))) in read:
            continue
        read.add(key)
        unread.append((vars(function).get("__wrapped__"), receiver))
        for holder, place in _places_in(function, receiver):
            value = place.value(store)
            is_a_lock = _is_lock(value) or _may_be_a_lock(place.path[-1], value)
            if is_a_lock or libraries().may_lead_to_a_database(place.path[-1], value):
                places[id(place.root), place.path] = place
            if type(value) is FunctionType:
                unread.append((value, holder))
            elif value is not _ABSENT and not libraries().is_a_file_lock(value):
                unread += [(_member(value, method), place) for method in _IMPLIED]
    return list(places.values())


def _places_in(function: FunctionType, receiver: Place) -> Iterator[tuple[Place, Place]]:
    """Each place that its code names, as a pair: what a function there gets as `self`, and it."""
    library = function.__globals__.get("__name__", "").partition(".")[0]
    if library in sys.stdlib_module_names or library in libraries().orms:
        return  # It releases its own locks before it returns, and we hear an ORM's connections.
    for chain in dict.fromkeys(chains_in(function)):
        place, names = _start_of(chain, function, receiver)
        for at, name in enumerate(names):
            # A plain function is likely to be passed the store, as a decorated one is.
            yield (receiver if at == 0 else place), (place := place.below(name))


def _start_of(chain: Chain, function: FunctionType, receiver: Place) -> tuple[Place, list[str]]:
    if chain.root == "closure":
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        return Place(cells[chain.names[0]]), list(chain.names)
    return receiver if chain.root == "self" else Place(function.__globals__), list(chain.names)


def _may_be_a_lock(name: str, value: Any) -> bool:
    is_named_so = name in _FILE_LOCKING or bool(_LIKE_A_LOCK.search(name))
    return is_named_so or _lock_class_of(value) is not None


def _lock_class_of(value: Any) -> type | None:
    """Its class, or itself if it is one, provided that the class is named like a lock."""
    kind: type = value if issubclass(type(value), type) else type(value)
    return kind if _LOCK_CLASS.search(kind.__name__) else None


def _is_of_a_known_library(kind: type) -> bool:
    known = libraries().with_known_locks
    return any(str(cls.__module__).partition(".")[0] in known for cls in kind.__mro__)


def _is_lock(value: object) -> bool:
    """Whether it is a lock that is not reentrant."""
    kind = type(value)
    if not _is_of_a_known_library(kind):
        return False
    inner = _member(value, "_lock") if kind.__name__ == "Condition" else value
    is_reentrant = "RLock" in type(inner).__name__
    return hasattr(value, "acquire") and hasattr(value, "release") and not is_reentrant


def _member(holder: Any, name: str) -> Any:
    """An attribute or a variable, without running a property or a `__getattr__`."""
    try:
        if type(holder) is dict:
            return holder.get(name, _ABSENT)
        if type(holder) is CellType:
            return holder.cell_contents
        found = inspect.getattr_static(holder, name, _ABSENT)
        if type(found) is MemberDescriptorType:  # A slot.
            return found.__get__(holder)
    except (AttributeError, TypeError, ValueError) as error:
        let_through(error)
        return _ABSENT
    if type(found) in (classmethod, staticmethod):
        return found.__func__
    return found.fget if type(found) is property else found
