"""Reporting trouble without raising it, and without flooding the log."""

import functools
import logging
from collections.abc import Callable, Hashable
from typing import ParamSpec, TypeVar

from otelhooks.core import probes

P = ParamSpec("P")
R = TypeVar("R")

logger = logging.getLogger("otelhooks")

INTERNAL_ERROR = "otelhooks: internal error in %s; the program is not affected"
_MAX_WARNINGS = 1000
_warned: set[Hashable] = set()


def warn_once(
    key: Hashable, message: str, *args: object, error: BaseException | None = None
) -> None:
    """Log a warning the first time that `key` is seen, and at debug level after that."""
    first = key not in _warned and len(_warned) < _MAX_WARNINGS
    if first:
        _warned.add(key)
    logger.log(logging.WARNING if first else logging.DEBUG, message, *args, exc_info=error)


def count_drop(reason: str, count: int = 1) -> None:
    if probes.active is not None:
        probes.active.dropped(reason, count)


def internal_error(where: str, error: BaseException) -> None:
    warn_once(("internal", where), INTERNAL_ERROR, where, error=error)
    count_drop("internal_error")


def contained(function: Callable[P, R]) -> Callable[P, R | None]:
    """Keep our own failure away from the program: log it, count it and return None."""

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            internal_error(function.__qualname__, error)
            return None

    return guarded
