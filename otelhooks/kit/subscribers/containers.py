"""Getting stand-ins into the lists, dicts and attributes in which a library holds subscribers."""

import weakref
from collections.abc import (
    Callable,
    Iterable,
    Iterator,
    Mapping,
    MappingView,
    MutableSequence,
    Sequence,
    Set,
)
from functools import partial
from types import FunctionType, GeneratorType, MethodType
from typing import Any

from otelhooks.core.blocks import contextmanager
from otelhooks.core.interrupts import let_through
from otelhooks.core.subscriptions import is_async
from otelhooks.kit.subscribers.stand_ins import stand_in_for
from otelhooks.kit.subscribers.users_code import attributes_of
from otelhooks.patching.proxies import ContainerOverlay, Overlay, StandIn, is_proxy, without_overlay

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

Time = Callable[[Any], Any]
"""Gives the stand-in for one subscriber, or the subscriber itself if it is not to be timed."""

_CONTAINERS = (MutableSequence, Mapping, Set, MappingView)


def timed_within(time: Time, held_as: Sequence[str], value: Any) -> Any:
    """What a library should get in place of `value`, which is a subscriber or holds some.

    It may be nested to any depth. An entry of the library's own holds its subscriber in an
    attribute that is named in `held_as`. Nothing is changed in place.
    """
    kind = type(value)
    if kind is FunctionType or kind is MethodType:  # The usual kinds come first, for speed.
        return time(value)
    again = partial(timed_within, time, held_as)
    if kind is list:
        return ContainerOverlay(value, again)
    if kind is GeneratorType:
        return map(again, value)
    if issubclass(kind, weakref.ref):
        return StandIn(value, lambda reference, *_: again(reference()))
    if callable(value):
        return value if issubclass(kind, type) else time(value)
    if kind is tuple:
        return tuple(map(again, value))
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        # A class is a subscriber only under such a name. Elsewhere it may be the type of a sender.
        items = (
            time(item) if name in held_as and issubclass(type(item), type) else again(item)
            for name, item in zip(value._fields, value, strict=True)
        )
        return tuple.__new__(kind, items)
    if issubclass(kind, _CONTAINERS):
        return ContainerOverlay(value, again)
    if issubclass(kind, Iterator):
        return map(again, value)
    for name in held_as:
        if callable(function := _read(value, name)) and (timed := again(function)) is not function:
            return Overlay(value, **{name: timed})
    return value


def _read(holder: Any, name: str) -> Any:
    try:
        return getattr(holder, name, None)
    except Exception as error:  # The library will meet it too, and has its own way with it.
        let_through(error)
        return None


def overlaid(sender: Any, path: Sequence[str], time: Time, held_as: Sequence[str]) -> Any:
    """An overlay for a method of `sender` to run on. The attribute at `path` holds stand-ins.

    The method may pass `self` to a subscriber, timed or not, which gets the real sender.
    """

    def call_with_real_sender(function: Any, _: object, args: Any, kwargs: Any) -> Any:
        named = {name: with_real(sender, value) for name, value in kwargs.items()}
        return function(*[with_real(sender, value) for value in args], **named)

    def stand_in(function: Any) -> Any:
        is_async_object = type(function) not in (FunctionType, MethodType) and is_async(function)
        return stand_in_for(time(function), call_with_real_sender, is_async_object)

    if path[0] == "self":  # The sender is itself the list.
        return ContainerOverlay(sender, partial(timed_within, stand_in, held_as))
    value = _read(sender, path[0])
    if len(path) > 1:
        changed = overlaid(value, path[1:], stand_in, held_as)
    else:
        changed = timed_within(stand_in, held_as, value)
    return sender if changed is value else Overlay(sender, **{path[0]: changed})


def with_real(sender: object, value: Any) -> Any:
    """`sender` if `value` is its overlay. In `Event(self)` and the like, the field is put right."""
    sender = without_overlay(sender)  # Another declaration may be on the same method.
    if without_overlay(value) is sender:
        return sender
    fields: Any = value if issubclass(type(value), dict) else attributes_of(value)
    if issubclass(type(fields), dict):
        for name, each in list(dict.items(fields)):
            if type(each) in (Overlay, ContainerOverlay) and without_overlay(each) is sender:
                fields[name] = sender
    return value


_open_blocks: set[tuple[int, str, object]] = set()
"""Each `swapped` attribute in use: its holder's id, its name, and a token of its block."""


class _Swapped(StandIn):
    """A stand-in that `swapped` has stored in a program's object."""


@contextmanager
def swapped(places: Iterable[tuple[Any, str, Time]]) -> Iterator[None]:
    """For each place, the callback `holder.name`, or each in that list, is timed during the block.

    It is the last resort, for a call in the middle of a long function. The stand-in compares,
    copies and pickles as the callback does. Blocks may overlap: the last one to end restores.
    """
    swaps = [_Swap(*place) for place in places]
    try:
        for swap in swaps:
            swap.make()
        yield
        for swap in swaps:
            swap.restore()
    except BaseException:  # Not `finally`, in which an interrupt could land as well.
        for swap in swaps:
            swap.restore()
        raise


class _Swap:
    """One attribute of one holder, for one block."""

    def __init__(self, holder: Any, name: str, time: Time) -> None:
        self._state, self._name, self._time = getattr(holder, "__dict__", {}), name, time
        self._block = (id(holder), name, object())
        self._at_first = self._state.get(name)

    def make(self) -> None:
        _open_blocks.add(self._block)
        _change(self._state, self._name, self._stand_in)

    def restore(self) -> None:
        _open_blocks.discard(self._block)
        if all(other[:2] != self._block[:2] for other in _open_blocks.copy()):
            _change(self._state, self._name, _unswapped)
            # The program may have replaced the list meanwhile, and still hold the old one.
            _change({self._name: self._at_first}, self._name, _unswapped)

    def _stand_in(self, function: Any) -> Any:
        if type(function) is _Swapped or is_proxy(function):
            return function
        if (timed := self._time(function)) is function:
            return function
        return _Swapped(function, lambda _, __, args, kwargs: timed(*args, **kwargs))


def _unswapped(function: Any) -> Any:
    return function.__wrapped__ if type(function) is _Swapped else function


def _change(state: dict[str, Any], name: str, change: Callable[[Any], Any]) -> None:
    """Change one callback, or each in a list. The list stays, as the program may hold it too."""
    value = state.get(name)
    place: Any = value if isinstance(value, list) else state
    for key, old in enumerate(value) if place is value else [(name, value)]:
        if (new := change(old)) is not old:
            place[key] = new
