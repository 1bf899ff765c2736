"""Every name that otelhooks exports. Each is a contract, listed in docs/telemetry.md."""

from typing import NamedTuple

SCOPE = "otelhooks"

EVENT_PREFIX = "otelhooks."
EMIT_SPAN = "emit "
HOOK_SPAN = "hook "

EVENT = "otelhooks.event"
SOURCE = "otelhooks.source"
DATA = "otelhooks.data."
SUBSCRIBER = "otelhooks.subscriber"
OUTCOME = "otelhooks.outcome"
REASON = "otelhooks.reason"
SLOW = "otelhooks.slow"
QUEUE_WAIT = "otelhooks.queue_wait_ms"
JOB_NAME = "otelhooks.job.name"
JOB_STATUS = "otelhooks.job.status"
BOARD = "otelhooks.kanban.board"
STATUS = "otelhooks.kanban.status"
DROP_REASON = "otelhooks.dropped.reason"
DROP_ITEM = "otelhooks.dropped.item"

CODE_FUNCTION = "code.function.name"
CODE_FILE = "code.file.path"
CODE_LINE = "code.line.number"
ERROR_TYPE = "error.type"
EXCEPTION_TYPE = "exception.type"
EXCEPTION_MESSAGE = "exception.message"
EXCEPTION_STACKTRACE = "exception.stacktrace"


class Metric(NamedTuple):
    name: str
    unit: str
    description: str
    buckets: tuple[float, ...] = ()


_CALLS = (1e-5, 1e-4, 5e-4, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60)
_JOBS = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600)
_STAYS = (0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14400, 86400, 604800)

EVENTS = Metric("otelhooks.events", "{event}", "Events fired")
DROPPED = Metric("otelhooks.dropped", "{item}", "Events, deliveries, spans and logs that were lost")
HANDLER_DURATION = Metric("otelhooks.handler.duration", "s", "Time in one subscriber call", _CALLS)
JOB_DURATION = Metric("otelhooks.job.duration", "s", "Time from a job's start to its end", _JOBS)
JOB_WAIT = Metric("otelhooks.job.wait", "s", "Time from a job's submission to its start", _JOBS)
TIME_IN_STATUS = Metric(
    "otelhooks.kanban.time_in_status", "s", "Time that a task spent in a status", _STAYS
)
