"""Stand-ins that a library stores as listeners, when it has no one dispatch function to patch."""

import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from otelhooks.kit.systems.system import EventSystem
from otelhooks.patching.proxies import StandIn

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.


class StoredListeners:
    """Times stored listeners, and works out which of their calls belong to one event.

    Calls in a row with the same first and last argument are one event, until a listener repeats.
    If listeners can get one argument in several forms, `identify` gives them the same number.
    """

    def __init__(self, system: EventSystem, identify: Callable[[Any], int] = id) -> None:
        self._system, self._identify = system, identify
        self._stand_ins: WeakValueDictionary[tuple[str, int], StandIn] = WeakValueDictionary()
        self._latest = threading.local()

    def timed(self, event: str, function: Any) -> Any:
        """The stand-in for `function`. It is always the same, as the library may go by identity."""
        if not self._system.times(function):
            return function
        # Otherwise the new listener's first call might count as part of the last event.
        self._latest = threading.local()

        def call(function: Any, _: object, args: Any, kwargs: Any) -> Any:
            is_new = self._is_new(event, function, args or tuple(kwargs.values()))
            return self._system.event(event, counts=is_new).timed(function)(*args, **kwargs)

        return self._stand_ins.setdefault((event, id(function)), StandIn(function, call))

    def _is_new(self, event: str, function: object, args: tuple[object, ...]) -> bool:
        about = args and (self._identify(args[0]), self._identify(args[-1]))
        was_about, called = vars(self._latest).get(event, (None, None))
        if about == was_about and id(function) not in called:
            called.add(id(function))
            return False
        vars(self._latest)[event] = (about, {id(function)})
        return True
