"""Telling a user's subscribers from those that a library subscribes by itself."""

import inspect
from collections.abc import Iterable
from functools import partial
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.core.subscriptions import Subscriber

_INSTRUMENTORS = ("logfire", "openinference", "opentelemetry")


class UsersCode:
    """Whatever is outside the `built_in` packages.

    The library's adapters are closures, which hold a user's function under one of `held_as`.
    """

    def __init__(self, built_in: Iterable[str], held_as: Iterable[str]) -> None:
        self._built_in = tuple(f"{package}." for package in (*built_in, *_INSTRUMENTORS))
        self._held_as = tuple(held_as)

    @contained
    def behind(self, function: Any) -> Subscriber | None:
        if callable(function) and not self._is_built_in(function):
            return Subscriber.of(function)
        code = getattr(function, "__code__", None)
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True) if code else ()
        held = next((cell for name, cell in cells if name in self._held_as), None)
        return held and self.behind(held.cell_contents)

    def _is_built_in(self, function: Any) -> bool:
        while isinstance(function, partial):
            function = function.func
        module = getattr(inspect.unwrap(function), "__module__", None)
        return f"{module}.".startswith(self._built_in)
