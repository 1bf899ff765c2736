"""Reporting trouble without raising it, and without flooding the log."""

import functools
import logging
import sys
import traceback
from collections.abc import Callable, Hashable
from typing import ParamSpec, TypeVar

from otelhooks.core import probes, stderr
from otelhooks.core.interrupts import let_through
from otelhooks.core.text import message_of, printable

P = ParamSpec("P")
R = TypeVar("R")

logger = logging.getLogger("otelhooks")

INTERNAL_ERROR = "otelhooks: internal error in %s; the program is not affected"
MAX_OF_A_KIND = 100
_warned: dict[str, set[Hashable]] = {}
"""The keys already warned of, by message, so that a flood of one message silences no other."""
avoids_logging = False
"""Set for the flush before a sudden exit, when a stopped thread may hold a lock of `logging`."""
divert: Callable[[Hashable, str], object] | None = None
"""Gets each warning's key and text instead. The log of a process that we attach to is not ours."""


def warn(message: str, *args: object, error: BaseException | None = None) -> None:
    """Log a warning, even if `dictConfig` has disabled all the loggers that it wasn't told of."""
    if _is_diverted(args, message, args, error):
        return
    logger.disabled = False
    if not avoids_logging:
        logger.warning(message, *args, exc_info=error)
    elif wants_warnings():
        line = message % tuple(map(_shown, args)) if args else message
        stderr.write(f"{line}: {type(error).__name__}\n" if error else f"{line}\n")


def wants_warnings() -> bool:
    """Whether the program lets our warnings through. Unlike `isEnabledFor`, this takes no lock."""
    is_muted = any(isinstance(each, logging.NullHandler) for each in logger.handlers)
    lowest = max(logger.getEffectiveLevel(), logger.manager.disable + 1)
    return lowest <= logging.WARNING and not is_muted


def log_handlers() -> list[logging.Handler]:
    return [*logger.handlers, *(logging.root.handlers if logger.propagate else ())]


def warn_once(
    key: Hashable, message: str, *args: object, error: BaseException | None = None
) -> None:
    """Warn the first time that `key` is seen with this message, and log at debug level after."""
    if _is_diverted(key, message, args, error):
        return
    seen = _warned.setdefault(message, set())
    if key in seen or len(seen) >= MAX_OF_A_KIND:
        if not avoids_logging:
            logger.debug(message, *args, exc_info=error)
        return
    seen.add(key)
    warn(message, *args, error=error)
    if len(seen) == MAX_OF_A_KIND:
        warn("otelhooks: after %d warnings like that one, the rest are at debug level", len(seen))


def _is_diverted(
    key: object, message: str, args: tuple[object, ...], error: BaseException | None
) -> bool:
    if (to := divert) is not None:
        text = message % args if args else message
        to((message, repr(key)), f"{text}: {type(error).__name__}" if error else text)
    return to is not None


def count_drop(reason: str, count: int = 1) -> None:
    if probes.active is not None:
        probes.active.dropped(reason, count)


def unguarded(event: str, reason: str, message: str, *args: object) -> None:
    """Warn that a call has bypassed the guards of `event`, and count it under `reason`."""
    warn_once((event, *args), message, *args)
    if probes.active is not None:
        probes.active.unguarded(event, reason)


def internal_error(where: str, error: BaseException) -> None:
    """Log and count a failure of ours. An interrupt or an exit is raised again."""
    if not isinstance(error, Exception):
        raise error
    let_through(error)
    warn_once(where, INTERNAL_ERROR, where, error=error)
    count_drop("internal_error")


def contained(function: Callable[P, R]) -> Callable[P, R | None]:
    """Keep our own failure away from the program: log it, count it and return None."""

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            internal_error(getattr(function, "__qualname__", "a callback"), error)
            return None

    return guarded


def _as_plain_text(record: logging.LogRecord) -> bool:
    """Escape control characters: names and exception messages must not control a terminal."""
    if isinstance(record.args, tuple):
        record.args = tuple(map(_shown, record.args))
    if record.exc_info and (error := record.exc_info[1]) is not None:
        lines = "".join(traceback.format_exception(error)).rstrip("\n").split("\n")
        record.exc_text = "\n".join(map(printable, lines))  # Formatters use this if it is set.
    return True


def _shown(value: object) -> object:
    text = message_of(value)
    return value if text.isprintable() else printable(text)


def _past_a_broken_stderr(record: logging.LogRecord) -> bool:
    """If stderr takes nothing, give the record only to the handlers that write elsewhere."""
    if stderr.is_writable(wait=0.1):
        return True
    for handler in log_handlers():
        if record.levelno >= handler.level and getattr(handler, "stream", 0) is not sys.stderr:
            handler.handle(record)
    return False


logger.addFilter(_as_plain_text)
logger.addFilter(_past_a_broken_stderr)
