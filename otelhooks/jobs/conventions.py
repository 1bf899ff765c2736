"""The conventions of job managers: what each method does, and which one reads a job's status."""

import re

from otelhooks.patching.introspect import parameters
from otelhooks.rules import JobsRule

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
