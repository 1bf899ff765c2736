"""The standard library's log handlers. It is off unless the `enable` setting names it."""

from logging import LogRecord, getLevelName
from typing import Any

from otelhooks.kit import EventSystem, Integration, timing_seams

_handlers = EventSystem("logging")  # Even an `SMTPHandler` is there because the program added it.

_OF_TELEMETRY = ("otelhooks", "opentelemetry")
"""Loggers whose records are not timed: timing one may log another."""


def _call_handlers(original: Any) -> Any:
    def call_handlers(self: Any, record: LogRecord) -> Any:
        if _is_the_programs(record):
            _handlers.event(_level(record)).count()
        return original(self, record)

    return call_handlers


def _handle(original: Any) -> Any:
    """This includes the handler's filters, and the wait for its lock."""

    def handle(self: Any, record: LogRecord) -> Any:
        if not _is_the_programs(record):
            return original(self, record)
        event = _handlers.event(_level(record), counts=False)
        return event.timed(original, subscriber=self.emit)(self, record)

    return handle


def _is_the_programs(record: object) -> bool:
    return isinstance(record, LogRecord) and not str(record.name).startswith(_OF_TELEMETRY)


def _level(record: LogRecord) -> str:
    """Not `levelname`, to which some formatters add colours."""
    return str(getLevelName(record.levelno)).lower()


_SEAMS = [
    *timing_seams("logging:Logger", callHandlers=_call_handlers),
    *timing_seams("logging:Handler", handle=_handle),
]

INTEGRATION = Integration("logging", ["logging"], _SEAMS)
