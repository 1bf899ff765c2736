"""What a bus's recompiled code calls."""

import weakref
from contextvars import ContextVar
from enum import Enum
from types import CodeType, FunctionType, MethodType
from typing import Any

from otelhooks.core import probes
from otelhooks.core.interrupts import suppress
from otelhooks.kit.subscribers.signal_names import UNNAMED, signal_name
from otelhooks.kit.subscribers.stand_ins import MAX_EVENTS, CountedEvent, Subscribers
from otelhooks.kit.subscribers.users_code import ByIdentity
from otelhooks.patching.introspect import label


class BusTiming:
    """The subscribers and events of one bus."""

    def __init__(self, source: str) -> None:
        self.callers: dict[int, CodeType] = {}
        """The bus's functions in which a call is timed. By id, as hashing code is slow."""
        self._subscribers = Subscribers(source)
        self._variables: ByIdentity[str] = ByIdentity()
        self._searches_left = MAX_EVENTS
        """Looking for a signal's variable is slow, and a program may make one for each object."""
        self._current: ContextVar[weakref.ref[_Publishing] | None] = ContextVar(
            source, default=None
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a fresh one: cloudpickle sends a script's classes with code that holds this."""
        return BusTiming, ("bus",)

    def timed(self, function: Any) -> Any:
        if probes.active is None or not self._is_subscriber(function):
            return function
        publishing = self._publishing()
        event = (publishing and publishing.event) or self._subscribers.counted("call", counts=False)
        return self._subscribers.timed_quickly(event, function)

    def publishing(self, method: str, bus: object, first: object, is_topic: bool) -> "_Publishing":
        """A block for one event. A private method that another calls is part of the same event."""
        is_private = method.startswith("_") and method != "__call__"
        is_topic = is_topic and type(first) is str and not self._subscribers.is_private(first)
        name = _topic(first, is_topic) or self._variable_of(bus)
        outer = self._publishing() if is_private else None
        if outer and outer.event and not (name and outer.is_a_guess):
            return _Publishing(self._current, outer.event, outer.is_a_guess)
        event = self._subscribers.counted(name or method)
        return _Publishing(self._current, event, is_a_guess=is_private and not name)

    def _variable_of(self, bus: object) -> str | None:
        """A signal is one event, and goes by its variable. None for any other kind of bus."""
        if probes.active is None or not type(bus).__name__.endswith("Signal"):
            return None
        name = self._variables.get(id(bus))
        # Without a weak reference the name couldn't be remembered, and would soon be lost.
        if name is None and self._searches_left > 0 and type(bus).__weakrefoffset__:
            self._searches_left -= 1
            name = self._variables.remember(bus, signal_name(bus))
        # An attribute may have been named after data, with `setattr`.
        return None if name == UNNAMED or self._subscribers.is_private(name) else name

    def _publishing(self) -> "_Publishing | None":
        reference = self._current.get()
        return None if reference is None else reference()

    def _is_subscriber(self, function: Any) -> bool:
        """False for the bus's own wrapper of a subscriber: the call inside it is timed."""
        kind = type(function)
        if not callable(function) or issubclass(kind, type | weakref.ref):
            return False
        runs = function if kind in (FunctionType, MethodType) else kind.__call__
        return id(getattr(runs, "__code__", None)) not in self.callers


def _topic(first: Any, is_topic: bool) -> object:
    """The event's name: its topic, or the class of an event object. None if it has neither."""
    kind = type(first)
    if issubclass(kind, Enum) or is_topic:
        return label(first)
    cls = first if issubclass(kind, type) else kind
    return None if cls.__module__ == "builtins" else cls.__name__


class _Publishing:
    """A block in which `event` is the current one."""

    def __init__(self, current: ContextVar[Any], event: CountedEvent, is_a_guess: bool) -> None:
        self._current = current
        self.event: CountedEvent | None = event
        self.is_a_guess = is_a_guess
        """Only a private method's name, such as `_post_save`, suggests that it publishes."""

    def __enter__(self) -> None:
        # Weakly, so that the block is over even if an interrupt keeps `__exit__` from running.
        self._token = self._current.set(weakref.ref(self))

    def __exit__(self, *_: object) -> None:
        self.event = None  # A worker task that was started meanwhile goes on to other events.
        with suppress(ValueError):  # An abandoned coroutine is closed in another context.
            self._current.reset(self._token)
