"""Telling a user's subscribers from those that a library subscribes by itself."""

import inspect
import sys
from collections.abc import Iterable
from functools import partial
from types import MethodType
from typing import Any, NamedTuple

from otelhooks.core.faults import contained
from otelhooks.core.subscriptions import Subscriber, is_async
from otelhooks.kit.by_identity import ByIdentity

_INSTRUMENTORS = ("logfire", "openinference", "opentelemetry", "sentry_sdk")


def called_from(package: str) -> bool:
    """Whether the function that asks was called from `package`, or from that module.

    A replacement that returns stand-ins must ask, since the program may call it too. The wrapper of
    another instrumentor, such as Sentry, is looked through.
    """
    frame = sys._getframe(1).f_back
    while frame is not None:
        module = frame.f_globals.get("__name__")
        if module == package or f"{module}".startswith(f"{package}."):
            return True
        frame = frame.f_back if f"{module}".partition(".")[0] in _INSTRUMENTORS else None
    return False


class Known(NamedTuple):
    """What we know of a function. `subscriber` is None if the function is the library's own."""

    subscriber: Subscriber | None
    is_async: bool


class UsersCode:
    """Recognises the user's functions: those outside the `built_in` packages.

    A library's adapter counts as the user's function that it holds in a closure variable named in
    `held_as`.
    """

    def __init__(self, built_in: Iterable[str], held_as: Iterable[str]) -> None:
        self._built_in = tuple(f"{package}." for package in (*built_in, *_INSTRUMENTORS))
        self._held_as = tuple(held_as)
        self._known: ByIdentity[Known] = ByIdentity()

    def about(self, function: object) -> Known:
        """Whose function this is, and whether it is async. The answer is cached."""
        key = function.__func__ if type(function) is MethodType else function
        return self._known.get(id(key)) or self._known.remember(
            key, self._work_out(function) or Known(None, False)
        )

    @contained
    def _work_out(self, function: object) -> Known:
        """Contained, since a callable object may raise anything when asked for an attribute."""
        return Known(self._behind(function), is_async(function))

    def _behind(self, function: Any) -> Subscriber | None:
        if callable(function) and not self._is_built_in(function):
            return Subscriber.of(function)
        code = getattr(function, "__code__", None)
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True) if code else ()
        held = next((cell for name, cell in cells if name in self._held_as), None)
        return held and self._behind(held.cell_contents)

    def _is_built_in(self, function: Any) -> bool:
        while isinstance(function, partial):
            function = function.func
        module = getattr(inspect.unwrap(function), "__module__", None)
        return f"{module}.".startswith(self._built_in)
