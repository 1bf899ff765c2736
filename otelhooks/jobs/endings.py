"""The ways in which a job can end, and reading them from a manager's statuses."""

from collections.abc import Mapping
from typing import Literal

from otelhooks.core.faults import contained
from otelhooks.core.interrupts import suppress
from otelhooks.core.probes import Outcome
from otelhooks.patching.introspect import field, label
from otelhooks.rules import CANCELLED, DONE, FAILED

JobEnding = Literal["completed", "failed", "cancelled", "lost", "unknown"]

OUTCOMES: dict[JobEnding, Outcome] = {
    "completed": "allow",
    "failed": "error",
    "lost": "error",
    "cancelled": "cancelled",
    "unknown": "allow",
}
"""The outcome of the job's span, for each ending."""

_ENDINGS: dict[str | None, JobEnding] = {
    **dict.fromkeys(DONE, "completed"),
    **dict.fromkeys(FAILED, "failed"),
    **dict.fromkeys(CANCELLED, "cancelled"),
    "lost": "lost",
}
"""What job managers call each ending."""


def job_ending(status: str | None) -> JobEnding | None:
    """The ending that a status such as `succeeded` stands for, or None if the job goes on."""
    return _ENDINGS.get(status)


def ending_told(arguments: Mapping[str, object], implied: JobEnding) -> JobEnding:
    """How a call such as `finish_job(job, status)` says that a job ended, whatever its name."""
    status = status_in(arguments)
    if ending := job_ending(status):
        return ending
    if implied != "completed":
        return implied
    if arguments.get("error") or field(arguments, ("success", "ok")) is False:
        return "failed"
    return implied if status is None else "unknown"


def status_in(record: object, default: object = None) -> str | None:
    with suppress(Exception):
        status = field(record, ("status", "state")) or default
        return None if status is None else str(label(status)).lower()
    return None


@contained
def stored_status(record: object) -> str | None:
    """The status that a record holds. A property is not read, since it may run a query."""
    return status_in(record if isinstance(record, dict) else getattr(record, "__dict__", None))
