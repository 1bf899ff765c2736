"""The standard library's log handlers. It is off unless the `enable` setting names it."""

from contextlib import AbstractContextManager, nullcontext
from logging import LogRecord, getLevelName
from typing import Any

from otelhooks.kit import Integration, Subscribers, body_within, timing_seams

# No `built_in`: an `SMTPHandler` is the standard library's code, but the program added it.
_handlers = Subscribers("logging")

_TELEMETRY_LOGGERS = ("otelhooks", "opentelemetry")
"""Loggers whose records are not timed: timing one may log another."""


def _make_record(original: Any) -> Any:
    def make_record(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        record = original(self, *args, **kwargs)
        if _is_from_the_program(record):
            _handlers.counted(_level(record)).count()
        return record

    return make_record


def _timing(handler: Any, record: LogRecord) -> AbstractContextManager[object]:
    """This includes the handler's filters, and the wait for its lock."""
    if not _is_from_the_program(record):
        return nullcontext()
    return _handlers.timing(_handlers.counted(_level(record), counts=False), handler.emit)


def _is_from_the_program(record: object) -> bool:
    return isinstance(record, LogRecord) and not str(record.name).startswith(_TELEMETRY_LOGGERS)


def _level(record: LogRecord) -> str:
    """Not `levelname`, to which some formatters add colours."""
    return str(getLevelName(record.levelno)).lower()


_SEAMS = [
    *timing_seams("logging:Logger", makeRecord=_make_record),
    # A handler that passes records on to loguru counts frames, to find who logged.
    *timing_seams("logging:Handler", handle=body_within(_timing)),
]

INTEGRATION = Integration("logging", ["logging"], _SEAMS)
