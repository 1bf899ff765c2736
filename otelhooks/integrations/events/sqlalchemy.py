"""SQLAlchemy's listeners. It calls them from some thirty places, but registers them in one."""

import sys
import threading
from collections.abc import Iterator
from functools import partial
from types import FunctionType, MethodType
from typing import Any
from weakref import WeakValueDictionary

from otelhooks.integrations.events.queries import SQLALCHEMY_QUERIES
from otelhooks.kit import (
    Integration,
    StandIn,
    Subscribers,
    suppress,
    timing_seams,
    without_stand_in,
)

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

_MAX_WRAPPERS = 4

# `@validates` wraps the user's method in a closure, as `validator`.
_subscribers = Subscribers("sqlalchemy", built_in=["sqlalchemy"], held_as=["validator"])


class _StoredListeners:
    """Makes the stand-ins that SQLAlchemy stores, and works out which calls belong to one event.

    Calls in a row with the same first and last argument are one event, until a listener repeats.
    """

    def __init__(self) -> None:
        self._stand_ins: WeakValueDictionary[tuple[str, int], StandIn] = WeakValueDictionary()
        self._latest = threading.local()

    def timed(self, name: str, function: Any) -> Any:
        """The stand-in for `function`. It is always the same, as SQLAlchemy goes by identity."""
        if not _subscribers.times(function):
            return function
        # Otherwise the new listener's first call might count as part of the last event.
        self._latest = threading.local()

        def call(function: Any, _: object, args: Any, kwargs: Any) -> Any:
            is_new = self._is_new(name, function, args or tuple(kwargs.values()))
            event = _subscribers.counted(name, counts=is_new)
            return _subscribers.timed_quickly(event, function)(*args, **kwargs)

        return self._stand_ins.setdefault((name, id(function)), StandIn(function, call))

    def _is_new(self, name: str, function: object, args: tuple[object, ...]) -> bool:
        about = args and (_identify(args[0]), _identify(args[-1]))
        was_about, called = vars(self._latest).get(name, (None, None))
        if about == was_about and id(function) not in called:
            called.add(id(function))
            return False
        vars(self._latest)[name] = (about, {id(function)})
        return True


def _identify(argument: Any) -> int:
    """A `raw` listener gets an object's state, where the others get the object."""
    is_a_state = type(argument).__module__ == "sqlalchemy.orm.state"
    return id(argument.obj() if is_a_state and hasattr(argument, "obj") else argument)


_listeners = _StoredListeners()


def _listen(original: Any) -> Any:
    def listen(self: Any, *args: Any, **kwargs: Any) -> Any:
        # A key that has a wrapper was timed already. `remove` and `contains` still work, as they
        # use `fn`.
        if self.fn_wrap is None:
            self = self.with_wrapper(_listeners.timed(self.identifier, self.fn))
        return original(self, *args, **kwargs)

    return listen


def _init(original: Any) -> Any:
    """A program may take a listener from `target.dispatch`, and give it to `remove` or `listen`."""

    def init(self: Any, target: Any, identifier: str, fn: Any, *args: Any, **kwargs: Any) -> None:
        original(self, target, identifier, without_stand_in(fn), *args, **kwargs)

    return init


def _listeners_so_far() -> str:
    """Most programs that use SQLAlchemy have none, and should not be told otherwise."""
    registry = sys.modules["sqlalchemy.event.registry"]._key_to_collection
    found = [ref() for stored in registry.copy().values() for ref in stored.copy().values()]
    for _ in range(_MAX_WRAPPERS):  # SQLAlchemy keeps many listeners inside closures of its own.
        if any(map(_is_the_programs, found)):
            return "SQLAlchemy's listeners"
        found = [each for listener in found for each in _functions_in(listener)]
    return ""


def _is_the_programs(function: Any) -> bool:
    return getattr(function, "__module__", None) != "builtins" and _subscribers.times(function)


def _functions_in(function: Any) -> Iterator[Any]:
    for cell in (function.__closure__ if type(function) is FunctionType else None) or ():
        with suppress(ValueError):  # The cell is empty.
            if type(cell.cell_contents) in (FunctionType, MethodType, partial):
                yield cell.cell_contents


_SEAMS = timing_seams(
    "sqlalchemy.event.registry:_EventKey", _listeners_so_far, listen=_listen, __init__=_init
)
_SEAMS += SQLALCHEMY_QUERIES

INTEGRATION = Integration("sqlalchemy", ["sqlalchemy"], _SEAMS, {"sqlalchemy": ">=2,<2.2"})
