"""Stand-ins for other people's functions, and overlays of their objects."""

import copy
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from operator import is_, itemgetter
from types import MethodType
from typing import Any

import wrapt

Wrapper = Callable[[Any, Any, tuple[Any, ...], dict[str, Any]], Any]
"""Called as `wrapper(wrapped, instance, args, kwargs)`."""


class _Bound(wrapt.BoundFunctionWrapper):  # type: ignore[type-arg]
    """A wrapped method, which pickles and copies as the plain bound method would."""

    def __reduce_ex__(self, protocol: object) -> Any:
        owner, name = self._self_parent._self_home  # noqa: SLF001
        return getattr, (owner if self._self_instance is None else self._self_instance, name)

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        _, (holder, name) = self.__reduce_ex__(0)
        return getattr(copy.deepcopy(holder, memo), name)


class _Member(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    """The wrapper of `owner.name`. Unlike wrapt's, it can be pickled and copied, as a function can.

    wrapt keeps a name that starts with `_self_` on the wrapper, and passes others to the function.
    """

    __bound_function_wrapper__ = _Bound
    _self_on_class: Any = None

    def __init__(self, owner: Any, name: str, function: Any, *how: Any) -> None:
        super().__init__(function, *how)
        self._self_home = (owner, name)
        if not inspect.ismodule(owner) and inspect.isfunction(function):
            self._self_on_class = self.__get__(None, owner)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        """Libraries find overrides by `Child.method is Base.method`, which must stay true."""
        if instance is None and self._self_on_class is not None:
            return self._self_on_class
        return super().__get__(instance, owner)

    def __reduce_ex__(self, protocol: object) -> Any:
        """Pickle as `owner.name`, which need not be where the function was defined."""
        owner, name = self._self_home
        if inspect.ismodule(owner):
            return pkgutil.resolve_name, (f"{owner.__name__}:{name}",)
        return getattr, (owner, name)

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: object) -> Any:
        return self


def member(owner: Any, name: str, wrapper: Wrapper, enabled: Callable[[], bool]) -> Any:
    """The wrapper for `owner.name`. While not `enabled()`, it passes calls straight through."""
    return _Member(owner, name, vars(owner)[name], wrapper, enabled)


def override(cls: Any, name: str, wrapper: Wrapper, enabled: Callable[[], bool]) -> Any:
    """The same for a method that `cls` inherits. It calls `super`, so mixins keep their turn."""

    def call(_: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        inherited = getattr(super(cls, instance), name)
        if enabled():
            return wrapper(inherited, instance, args, kwargs)
        return inherited(*args, **kwargs)

    return _Member(cls, name, inspect.getattr_static(cls, name), call)


class StandIn(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    """Called in place of a user's function. It compares, prints, copies and pickles as that."""

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce_ex__(self, protocol: object) -> Any:
        return as_itself(self.__wrapped__)

    def __copy__(self) -> Any:
        return copy.copy(self.__wrapped__)

    def __deepcopy__(self, memo: Any) -> Any:
        return copy.deepcopy(self.__wrapped__, memo)


class TravellingStandIn(StandIn):
    """A stand-in for a job's function. A copy keeps it, and it is pickled as `reduce` says."""

    def __init__(self, function: Any, wrapper: Wrapper, reduce: Callable[[], Any]) -> None:
        super().__init__(function, wrapper)
        self._self_reduce = reduce

    def __reduce_ex__(self, protocol: object) -> Any:
        return self._self_reduce()

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: Any) -> Any:
        return self


def wrapper_of(stand_in: StandIn) -> Any:
    return stand_in._self_wrapper  # noqa: SLF001


def without_stand_in(function: Any) -> Any:
    """The user's own function, if this is a stand-in for it."""
    while issubclass(type(function), StandIn):
        function = function.__wrapped__
    return function


def without_stand_ins(responses: Any) -> Any:
    """A signal's list of (receiver, response) pairs, with the real receivers in it."""
    for at, pair in enumerate(responses):
        if type(pair) is tuple and len(pair) == 2 and issubclass(type(pair[0]), StandIn):
            responses[at] = pair[0].__wrapped__, pair[1]
    return responses


def is_proxy(function: object) -> bool:
    """Whether a seam's wrapper is in place of this function."""
    return type(function) is _Member


def as_itself(function: object) -> tuple[Any, ...]:
    """A `__reduce__` value that unpickles as `function`, even where otelhooks is not installed."""
    return itemgetter(0), ((function,),)


class Overlay:
    """`target` with some attributes replaced, for a library to use in its place for one call."""

    def __init__(self, target: object, **replaced: object) -> None:
        vars(self).update(replaced, _target=target)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)

    def __setattr__(self, name: str, value: object) -> None:
        """A write goes to the target. It ends a replacement, and stores nothing of ours."""
        if name in vars(self):
            value = _restored(value)
            del vars(self)[name]
        setattr(self._target, name, value)

    def __eq__(self, other: object) -> Any:
        return self._target == without_overlay(other)

    def __hash__(self) -> int:
        return hash(self._target)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # For isinstance.
        return type(self._target)


def without_overlay(value: Any) -> Any:
    """The real object, if this is a plain overlay. A subclass of ours is meant to be seen."""
    while (kind := type(value)) is Overlay or kind is ContainerOverlay:
        value = vars(value)["_target"] if kind is Overlay else value.__wrapped__
    return value


class ContainerOverlay(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """A list, set or dict whose items go through `change` as they are read.

    It is no copy, so a library that removes a listener, or adds one in its loop, still does.
    """

    def __init__(self, container: Any, change: Callable[[Any], Any]) -> None:
        super().__init__(container)
        self._self_change = change

    def __iter__(self) -> Iterator[Any]:
        return map(self._self_change, self.__wrapped__)

    def __reversed__(self) -> Iterator[Any]:
        return map(self._self_change, reversed(self.__wrapped__))

    def __getitem__(self, key: Any) -> Any:
        return self._self_change(self.__wrapped__[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.__wrapped__[key] = _restored(value)

    def __add__(self, other: Any) -> Any:
        return self._self_change(self.__wrapped__ + _restored(other))

    def __radd__(self, other: Any) -> Any:
        return self._self_change(other + self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        if name in ("get", "pop", "popleft", "copy", "keys", "values", "items", "setdefault"):
            return lambda *args, **kwargs: self._self_change(found(*args, **kwargs))
        return found


def _restored(value: Any, depth: int = 3) -> Any:
    """`value` with the real things in place of our stand-ins and overlays, to be stored."""
    kind = type(value)
    if not depth or kind not in (list, tuple, set, dict):
        return without_overlay(without_stand_in(value))
    old = list(value.values() if kind is dict else value)
    new = [_restored(each, depth - 1) for each in old]
    if all(map(is_, old, new)):
        return value
    return dict(zip(value, new, strict=True)) if kind is dict else kind(new)


def rebound(method: Any, instance: object) -> Any:
    """A wrapper's `wrapped` method, to be called on `instance`, such as an `Overlay`."""
    if getattr(method, "__self__", None) is instance:
        return method
    # When it was called through its class, wrapt has bound it with a partial of its own.
    return MethodType(getattr(method, "__func__", None) or method.__wrapped__, instance)
