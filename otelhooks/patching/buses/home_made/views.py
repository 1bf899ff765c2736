"""A container or a record that reads as if it held stand-ins, and is written to as itself."""

import copy
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import wrapt

from otelhooks.patching.proxies import StandIn, as_itself

Show = Callable[..., Any]
"""`show(value, key=None)` is what a reader gets for a value that is in the view."""

_LOOK_UP = ("get", "pop", "setdefault")
_OTHER_METHODS = (
    *("copy", "keys", "values", "popleft", "union"),
    *("add", "append", "appendleft", "discard", "extend", "insert", "remove"),
)


def _forward(operation: Callable[[Any, Any], Any]) -> Callable[["View", Any], Any]:
    return lambda view, other: view._self_do(partial(operation, view.__wrapped__), other)


class View(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """`showing()` says how to show things to the code that is reading: None for as they are.

    `calls` are the attributes in which a record has its subscriber.
    """

    def __init__(self, real: Any, showing: Callable[[], Show | None], calls: tuple[str, ...]):
        super().__init__(real)
        self._self_showing, self._self_calls, self._self_users = showing, calls, 0

    def __iter__(self) -> Iterator[Any]:
        return self._self_each(iter(self.__wrapped__))

    def __reversed__(self) -> Iterator[Any]:
        return self._self_each(reversed(self.__wrapped__))

    def __getitem__(self, key: Any) -> Any:
        return self._self_look_up(self.__wrapped__.__getitem__, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.__wrapped__[without_stand_ins(key)] = without_stand_ins(value)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        if name in self._self_calls and not isinstance(self.__wrapped__, dict | set):
            return self._self_do(lambda: found)
        if name == "items" and isinstance(self.__wrapped__, Mapping):
            return self._self_items
        if name in _LOOK_UP:
            return partial(self._self_look_up, found)
        return partial(self._self_do, found) if name in _OTHER_METHODS else found

    __add__, __iadd__ = _forward(operator.add), _forward(operator.iadd)
    __or__, __ior__ = _forward(operator.or_), _forward(operator.ior)
    __sub__, __isub__ = _forward(operator.sub), _forward(operator.isub)
    __radd__ = _forward(lambda real, other: other + real)
    __ror__ = _forward(lambda real, other: other | real)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce_ex__(self, protocol: object) -> Any:
        return as_itself(self.__wrapped__)

    def __copy__(self) -> Any:
        return self._self_do(copy.copy, self)

    def __deepcopy__(self, memo: Any) -> Any:
        return copy.deepcopy(self.__wrapped__, memo)

    def _self_do(self, method: Any, /, *args: Any, **kwargs: Any) -> Any:
        result, show = method(*map(without_stand_ins, args), **kwargs), self._self_showing()
        return show(result) if show else result

    def _self_look_up(self, method: Any, /, *args: Any, **kwargs: Any) -> Any:
        result, show = method(*map(without_stand_ins, args), **kwargs), self._self_showing()
        return show(result, *args[:1]) if show else result

    def _self_each(self, items: Iterator[Any]) -> Iterator[Any]:
        show = self._self_showing()
        return map(show, items) if show else items

    def _self_items(self) -> Any:
        items, show = self.__wrapped__.items(), self._self_showing()
        return [(show(key), show(value, key)) for key, value in list(items)] if show else items


def without_stand_ins(value: Any, depth: int = 3) -> Any:
    """`value` as it would be without us. A list, a set or a dict is mended in place."""
    kind = type(value)
    if issubclass(kind, StandIn | View):
        return value.__wrapped__
    if depth == 0 or not issubclass(kind, list | tuple | set | dict):
        return value
    pairs = list(value.items() if issubclass(kind, dict) else enumerate(list(value)))
    for at, each in pairs:
        if (real := without_stand_ins(each, depth - 1)) is each:
            continue
        if issubclass(kind, set):
            value.discard(each)
            value.add(real)
        elif kind is tuple:
            value = (*value[:at], real, *value[at + 1 :])
        elif not issubclass(kind, tuple):
            value[at] = real
    return value
