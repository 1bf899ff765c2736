"""One call of a job manager's method, and what its arguments and its result say of the job."""

import hashlib
import re
from enum import Enum
from inspect import iscoroutine
from typing import Any

from otelhooks.core.interrupts import suppress
from otelhooks.jobs.conventions import getter_name, id_fields
from otelhooks.jobs.job import name_of
from otelhooks.jobs.submission import Submission, submitting
from otelhooks.patching.introspect import arguments_of, field, is_coroutine_function, is_id, label
from otelhooks.rules import JobsRule

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CALLBACK = re.compile(r"on_\w+|\w*callback")

NO_RESULT = object()
"""The result of a call that is still running, or has raised."""


class ManagerCall:
    """One call of a manager's method. We may change its arguments before it is made."""

    def __init__(
        self, rule: JobsRule, manager: object, method: Any, args: Any, kwargs: Any
    ) -> None:
        self.manager = manager
        self.method = method
        self.args = args
        self.kwargs = kwargs
        self.result: Any = NO_RESULT
        self.submission: Submission | None = None
        """The job that this call submits, if any."""
        self.outer = submitting.get()
        """The job that the caller is submitting, if any."""
        self._rule = rule
        self._id_fields = id_fields(rule)

    def arguments(self) -> dict[str, Any]:
        return arguments_of(self.method, self.args, self.kwargs)

    def values(self) -> tuple[Any, ...]:
        return (*self.args, *self.kwargs.values())

    def function(self) -> Any:
        """The job's function or coroutine, if the call was given one. A callback is not that."""
        arguments = self.arguments()
        named = [value for name, value in arguments.items() if not _CALLBACK.fullmatch(name)]
        unnamed = self.args[len(arguments) - len(self.kwargs) :]
        return next((v for v in (*named, *unnamed) if callable(v) or iscoroutine(v)), None)

    def job_id(self) -> Any:
        """The id of the job that the arguments name, or None."""
        if (job_id := self.id_at_path()) is not None:
            return job_id
        arguments = self.arguments()
        values = (*(arguments[n] for n in self._id_fields if n in arguments), *arguments.values())
        return self.id_of(values[0]) if values else None

    def id_at_path(self) -> Any:
        """The id, if the rule's `id_field` begins with a parameter, as `message.task_id` does."""
        path = self._rule.id_field
        return self.id_of(field(self.arguments(), path)) if "." in path else None

    def id_of(self, value: object) -> Any:
        """`value` if it is an id, or else the id of that record."""
        found = value if value is None or is_id(value) else field(value, self._id_fields)
        return found if is_id(found) else None

    def id_to_announce(self) -> Any:
        """Text may be a prompt, so we hash it, unless it is a UUID or is passed as an `id`."""
        job_id = self.job_id()
        passed = [name for name, value in self.arguments().items() if value is job_id]
        is_text = isinstance(job_id, str) and not _UUID.fullmatch(job_id)
        if is_text and passed and not passed[0].endswith(("id", *self._id_fields)):
            return hashlib.sha256(job_id.encode(errors="replace")).hexdigest()[:16]
        return job_id

    def job_name(self, default: str, function: object = None) -> str:
        """The job's name, from the call's arguments or its `job` or `task` argument.

        Unless the rule says so, we look no deeper: a `name` in the job's payload may be a person's.
        """
        arguments = self.arguments()
        records = (arguments, *(arguments[name] for name in ("job", "task") if name in arguments))
        if named := self.name_in(*records, next(iter(arguments.values()), None)):
            return named
        if function is not None:
            return name_of(function)
        names = (field(record, ("job_name", "name", "kind")) for record in records)
        return next((name for name in names if isinstance(name, str)), default)

    def name_in(self, *records: object) -> str | None:
        """The name at the rule's `name_field`. Any other object's text may show its arguments."""
        for record in records if self._rule.name_field else ():
            # Text is no record, though it has methods such as `title`.
            name = None if is_id(record) else field(record, self._rule.name_field)
            if isinstance(name, str | Enum):
                return label(name)
            if callable(name):
                return name_of(name)
        return None

    def read_record(self, job_id: object) -> Any:
        """Ask the manager for a job's record or status. None if it has no sync getter."""
        with suppress(Exception):
            name = getter_name(self.manager, self._rule)
            if name and not is_coroutine_function(getter := getattr(self.manager, name)):
                return getter(job_id)
        return None
