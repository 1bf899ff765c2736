"""Stand-ins to keep, for a library that has no one place through which an event passes."""

import threading
from typing import Any
from weakref import WeakValueDictionary

from otelhooks.patching.buses.systems.system import EventSystem
from otelhooks.patching.proxies import StandIn

__tracebackhide__ = True  # From pytest's failures.


class StoredListeners:
    """Calls in a row with the same first and last argument are one event, until one repeats."""

    def __init__(self, system: EventSystem) -> None:
        self._system = system
        self._stand_ins: WeakValueDictionary[tuple[str, int], StandIn] = WeakValueDictionary()
        self._latest = threading.local()

    def timed(self, event: str, function: Any) -> Any:
        """One function has one stand-in, since the library may go by identity."""
        if not self._system.times(function):
            return function
        self._latest = threading.local()  # Or its first call might pass for the last event's.

        def call(function: Any, _: object, args: Any, kwargs: Any) -> Any:
            occurrence = self._system.event(event, counts=self._is_new(event, function, args))
            return occurrence.timed(function)(*args, **kwargs)

        return self._stand_ins.setdefault((event, id(function)), StandIn(function, call))

    def _is_new(self, event: str, function: object, args: tuple[object, ...]) -> bool:
        about = args and (id(args[0]), id(args[-1]))
        was_about, called = vars(self._latest).get(event, (None, None))
        if about == was_about and id(function) not in called:
            called.add(id(function))
            return False
        vars(self._latest)[event] = (about, {id(function)})
        return True
