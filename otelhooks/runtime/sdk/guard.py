"""Tools for using OpenTelemetry's private names, and for doing without one that has moved."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import let_through

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

MOVED = (AttributeError, ImportError, KeyError, TypeError)
"""What reaching for a name raises once it has gone, or has become something else."""


@functools.cache
def version() -> tuple[int, int]:
    from opentelemetry.version import __version__  # Not at the top: the kit imports this file.

    major, minor = __version__.split(".")[:2]
    return int(major), int(minor)


def warn_moved(consequence: str, error: Exception) -> None:
    message = "otelhooks: OpenTelemetry %d.%d has changed something that we rely on (%r), so %s"
    warn_once(("moved", consequence), message, *version(), error, consequence)


def falls_back(consequence: str, to: T) -> Callable[[Callable[P, R]], Callable[P, R | T]]:
    """If the function trips over a moved name, warn once of `consequence` and return `to`."""

    def guard(function: Callable[P, R]) -> Callable[P, R | T]:
        @functools.wraps(function)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> R | T:
            try:
                return function(*args, **kwargs)
            except MOVED as error:
                let_through(error)
                warn_moved(consequence, error)
                return to

        return guarded

    return guard


def is_from_sdk(value: object) -> bool:
    """Whether `value` is the SDK's. A vendor's own never had its private names, so don't warn."""
    return any(cls.__module__.startswith("opentelemetry.sdk.") for cls in type(value).__mro__)


def with_globals(function: Any, names: dict[str, Any]) -> Any:
    """A copy of `function` whose global names are `names`. Its module stays as it is."""
    copy = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
