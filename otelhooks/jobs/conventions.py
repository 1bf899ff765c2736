"""The conventions of job managers: what each method does, and how a job's status is read."""

import re
from collections.abc import Mapping

from otelhooks.core.faults import contained
from otelhooks.core.interrupts import suppress
from otelhooks.jobs.job import JobEnding
from otelhooks.patching.introspect import field, label, parameters
from otelhooks.rules import CANCELLED, DONE, FAILED, JobsRule

_ROLES = {
    "submit": r"(submit|enqueue|schedule|spawn|launch|defer)(_job|_task)?"
    r"|(start|add|create|queue)_job|run_in_background|apply_async",
    "run": r"_?(run|execute|process|perform)_job",
    "cancel": r"(cancel|abort|revoke)(_job|_task)?|(stop|kill)_job",
    "completed": r"(complete|finish)_job|mark_(completed?|done|succeeded)",
    "failed": r"fail_job|mark_failed",
}
KEYS = {"submit": "submit", "run": "run", "cancel": "cancel", "failed": "fail"}
"""The roles that a rule can give to other methods, and the key for each."""
_GETTERS = ("get_job", "get_status", "get_job_status", "job_status", "status")
_JOB_PARAMETER = re.compile(r"(job|task)(_?(id|key|name|uuid))?|[jt]?id_?|_id|key|name|uu?id")
_NEW_STATUS = re.compile(r"(new_?)?(value|status|state|text|message|msg)?")
_ENDINGS: dict[str | None, JobEnding] = {
    **dict.fromkeys(DONE, "completed"),
    **dict.fromkeys(FAILED, "failed"),
    **dict.fromkeys(CANCELLED, "cancelled"),
    "lost": "lost",
}
"""What job managers call each ending."""


def role_of(name: str, rule: JobsRule) -> str | None:
    named = next((role for role, key in KEYS.items() if name in getattr(rule, key)), None)
    usual = next((role for role, names in _ROLES.items() if re.fullmatch(names, name)), None)
    if (named, usual) == ("failed", "run"):  # The rule says that it raises its job's error.
        named = None
    return None if name in rule.ignore else named or usual


def getter_name(manager: object, rule: JobsRule) -> str | None:
    """The name of a method that reads a job's status and changes nothing, if there is one.

    A plain `get` often takes a job or a result away, as does a `get_job` that is not told which
    job, and `status(value)` may set one. We call those only if the rule names them.
    """
    if rule.get:
        return rule.get
    for name in _GETTERS:
        getter = getattr(manager, name, None)
        listed = parameters(getter) if callable(getter) else ()
        first = next((each for each in listed if each != "self"), "")
        is_told_which = first in id_fields(rule) or _JOB_PARAMETER.fullmatch(first)
        if is_told_which or (name != "get_job" and not _NEW_STATUS.fullmatch(first)):
            return name
    return None


def id_fields(rule: JobsRule) -> tuple[str, ...]:
    return (rule.id_field,) if rule.id_field else ("job_id", "id", "task_id")


def job_ending(status: str | None) -> JobEnding | None:
    """The ending that a manager's status stands for, or None if the job has not ended."""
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
