"""Stand-ins that a library stores as listeners, when it has no one dispatch function to patch."""

import threading
from typing import Any
from weakref import WeakValueDictionary

from otelhooks.patching.buses.systems.system import EventSystem
from otelhooks.patching.proxies import StandIn

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.


class StoredListeners:
    """Times stored listeners, and works out which of their calls belong to one event.

    Calls in a row with the same first and last argument are one event, until a listener repeats.
    """

    def __init__(self, system: EventSystem) -> None:
        self._system = system
        self._stand_ins: WeakValueDictionary[tuple[str, int], StandIn] = WeakValueDictionary()
        self._latest = threading.local()

    def timed(self, event: str, function: Any) -> Any:
        """The stand-in for `function`. It is always the same, as the library may go by identity."""
        if not self._system.times(function):
            return function
        # Otherwise the new listener's first call might count as part of the last event.
        self._latest = threading.local()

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
