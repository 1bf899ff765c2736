"""`patch_jobs`: job events for any manager, by following what is submitted to it."""

import hashlib
import re
import sys
from enum import Enum
from functools import partial
from inspect import iscoroutine
from types import ModuleType
from typing import TYPE_CHECKING, Any, Unpack

from otelhooks import rules
from otelhooks.core.faults import contained, warn_once
from otelhooks.core.interrupts import suppress
from otelhooks.core.registry import HookRegistry, default
from otelhooks.jobs.conventions import (
    KEYS,
    ending_told,
    getter_name,
    id_fields,
    job_ending,
    role_of,
    status_in,
    stored_status,
)
from otelhooks.jobs.followed import Followed
from otelhooks.jobs.job import Job, JobEnding, name_of
from otelhooks.jobs.submission import Submission, running, submitting
from otelhooks.kit.interrupt_safe import always, despite_an_interrupt
from otelhooks.patching.engine import (
    Missing,
    Patch,
    is_covered,
    once,
    with_subclasses,
    wrap_methods,
)
from otelhooks.patching.introspect import (
    arguments_of,
    field,
    is_coroutine_function,
    is_id,
    is_refusal,
    label,
    replace_argument,
)
from otelhooks.patching.proxies import Wrapper
from otelhooks.rules import JobsRule

if TYPE_CHECKING:
    from otelhooks.keywords import JobsKeywords

_UNSEEN = (
    "it may have caught the job's error, so the ending is unknown. Say where errors go, with fail, "
    "error_field or get. If it raises them, name it under fail"
)
_NO_RESULT = object()
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ONLY_QUEUES = re.compile(r"submit|enqueue|schedule|defer|add|create|queue|apply_async")
_CALLBACK = re.compile(r"on_\w+|\w*callback")


def patch_jobs(
    target: object, *, registry: HookRegistry | None = None, **rule: "Unpack[JobsKeywords]"
) -> Patch:
    """Make a job manager announce `job_submitted`, `job_started` and `job_completed`.

    Args:
        target: The manager's class or module. A name such as `"shop.workers:Pool"` is patched when
            its module is imported.
        registry: Whose subscribers hear the events, if not those of the default registry.
        **rule: The keys that it needs if its names are not the usual ones.

    Returns:
        A `Patch`. If it can't be applied, its `status` says so and a warning is logged.

    Raises:
        TypeError: A key of the rule is unknown, or its value has the wrong type.
        ValueError: The target's name is malformed.
    """
    return apply(rules.make(JobsRule, target, rule), registry)


def apply(rule: JobsRule, registry: HookRegistry | None = None) -> Patch:
    def cover(patch: Patch, target: Any) -> None:
        rules.check_names(rule, with_subclasses(target))
        managers = _Managers(target, rule, registry)
        if not wrap_methods(patch, target, partial(managers.choose, patch)):
            raise Missing("no method has a conventional name: name them with submit, run, cancel")
        patch.report.if_silent = "no wrapped method was given a job. `otelhooks doctor` lists them"
        _explain_endings(patch, target, rule)

    return once(("jobs", rule, registry or default), rule.target, cover)


@contained
def _explain_endings(patch: Patch, target: Any, rule: JobsRule) -> None:
    """Note for `doctor` how this rule will learn that a job has ended.

    If it can't read that, a worker that swallows its job's error looks like one that succeeded.
    """
    roles = {name: role_of(name, rule) for _, name in patch.undos.wrapped}
    if not {"submit", "run"} & {*roles.values()}:
        patch.report.note("submit, run", "not found", "so no job is heard: name those methods")
    getters = filter(None, (getter_name(member, rule) for member in with_subclasses(target)))
    if getter := next(getters, None):
        patch.report.note(getter, "called", "to read how a job ended")
    if not (getter or rule.error_field or "failed" in roles.values()):
        for name in (name for name, role in roles.items() if role == "run"):
            if name not in rule.fail:
                unless = "as run; if it returns without setting the job's status"
                patch.report.note(name, "wrapped", f"{unless}, {_UNSEEN}")


class _Managers:
    """The jobs of every manager under one patch."""

    def __init__(self, target: Any, rule: JobsRule, registry: HookRegistry | None) -> None:
        self._rule = rule
        self._registry = registry or default
        self._source = str(target.__name__)
        self._module = target if isinstance(target, ModuleType) else None
        self._id_fields = id_fields(rule)
        self._followed = Followed()
        self._has_fail_method = False

    def choose(self, patch: Patch, name: str, function: Any) -> Wrapper | None:
        role = role_of(name, self._rule)
        if role is None:
            patch.report.note_unnamed(name, self._rule.ignore)
            return None
        patch.report.note(name, "wrapped", f"as {KEYS.get(role, 'complete')}")
        self._has_fail_method |= role == "failed"

        def sync(wrapped: Any, manager: Any, args: Any, kwargs: Any) -> Any:
            if role == "run":
                return self._run(wrapped, manager, args, kwargs)
            call = _ManagerCall(self._module or manager, wrapped, args, kwargs)

            def make() -> Any:
                self._before(role, call)
                call.result = wrapped(*call.args, **call.kwargs)
                return call.result

            return always(make, partial(self._after, role, call))

        async def awaiting(wrapped: Any, manager: Any, args: Any, kwargs: Any) -> Any:
            if role == "run":
                return await self._run(wrapped, manager, args, kwargs)
            call = _ManagerCall(self._module or manager, wrapped, args, kwargs)
            try:
                self._before(role, call)
                call.result = await wrapped(*call.args, **call.kwargs)
            finally:
                despite_an_interrupt(partial(self._after, role, call))
            return call.result

        return awaiting if is_coroutine_function(function) else sync

    def _before(self, role: str, call: "_ManagerCall") -> None:
        call.submission = self._submission(call) if role == "submit" else None
        if call.submission is not None:
            submitting.set(call.submission)
            self._followed.submitting(call.submission)
        elif call.method.__name__ in self._rule.fail:
            self._told_of_failure(call)

    def _after(self, role: str, call: "_ManagerCall") -> None:
        """The manager's method has returned or raised. After an interrupt, this is run again."""
        is_refused = call.result is _NO_RESULT or is_refusal(call.result)
        if (submission := call.submission) is None:
            if not is_refused and call.method.__name__ not in self._rule.fail:
                self._reported(role, call)
            return
        if submitting.get() is submission:
            submitting.set(call.outer)
        # A scheduler's own `schedule()` takes no job: it lists those that have fallen due.
        is_tick = call.method.__name__ == "schedule" and type(call.result) is list
        is_refused |= is_tick and not submission.has_function
        if not is_refused or submission.job.started_at is not None:
            self._accept(call, submission)
        self._followed.returned(submission)

    @contained
    def _submission(self, call: "_ManagerCall") -> Submission | None:
        outer = call.outer
        if (outer and not outer.returned.is_set()) or self._is_covered(call):
            return None
        arguments = call.arguments()
        given = [v for k, v in arguments.items() if not _CALLBACK.fullmatch(k)]
        unnamed = call.args[len(arguments) - len(call.kwargs) :]
        function = next((v for v in (*given, *unnamed) if callable(v) or iscoroutine(v)), None)
        if function is None and (known := self._find(call)) and not known.job.ended:
            return None  # `start_job(id)`, for a job that was submitted earlier.
        job = Job.new(self._name(call, function), self._source)
        job._registry = self._registry
        submission = Submission(job, arguments.get("job_id"))
        if function is not None:
            stand_in = submission.stand_in(function)
            call.args, call.kwargs = replace_argument(call.args, call.kwargs, function, stand_in)
        return submission

    @contained
    def _accept(self, call: "_ManagerCall", submission: Submission) -> None:
        result = None if call.result is _NO_RESULT else call.result
        job_id = shown = self._id_of(result)
        submission.job.name = self._name_in(result) or submission.job.name
        known = self._followed.find(call.manager, job_id)
        if (
            known is not None
            and known is not submission
            and not known.job.ended
            and not known.candidates
        ):
            submission.returned.set()  # The manager knew this job already.
            submission.job._identify(job_id)
            return
        if job_id is None and not submission.has_function:
            job_id, shown = self._id_in(call), self._shown(call)
        submission.key = job_id
        if job_id is not None:
            self._followed.add(call.manager, submission)
        is_future = hasattr(result, "add_done_callback") and hasattr(result, "cancelled")
        submission.accepted(shown, result if is_future else None)

    @contained
    def _reported(self, role: str, call: "_ManagerCall") -> None:
        """The manager was told to start, cancel, complete or fail a job. See whether it did."""
        submission = self._find(call)
        if submission is None:
            return
        job = submission.job
        if role == "submit":
            if not (submission.has_function or _ONLY_QUEUES.match(call.method.__name__)):
                job.start()
            return
        record, arguments = self._record(call.manager, submission.key or job.id), call.arguments()
        ending = job_ending(status := status_in(record, record))
        # The worker's own report holds, even if the job is already queued for its next run.
        is_believed = status is None or (role != "cancel" and running.get() is submission)
        # A function that is already running may ignore the request, so wait for how it ends.
        if is_believed and not (submission.has_function and job.started_at is not None):
            ending = ending or ending_told(arguments, job_ending(role) or "cancelled")
        if ending:
            job.end(ending, arguments.get("result"), arguments.get("error"))

    @contained
    def _told_of_failure(self, call: "_ManagerCall") -> None:
        """End the job before the rule's `fail` method runs, since that may submit it again."""
        submission = self._find(call) or running.get()
        given = (*call.args, *call.kwargs.values(), sys.exception())
        error = next((each for each in given if isinstance(each, BaseException)), None)
        if submission is not None:
            arguments = call.arguments()
            ending = ending_told(arguments, "failed")
            submission.job.end(ending, arguments.get("result"), error or arguments.get("error"))

    def _run(self, method: Any, manager: Any, args: Any, kwargs: Any) -> Any:
        call = _ManagerCall(self._module or manager, method, args, kwargs)
        submission = self._to_run(call)
        if submission is None:
            return method(*args, **kwargs)
        given = next(iter((*args, *kwargs.values())), None)
        status_before = stored_status(given)

        def end(job: Job, ending: JobEnding, result: Any = None, error: Any = None) -> None:
            if error is None and not job.ended:
                # Workers often catch the job's error, and only note it in its record.
                record = self._record(call.manager, submission.key or job.id)
                status = status_in(record, record)
                if status is None and stored_status(given) != status_before:
                    status = stored_status(given)
                ending, error = self._ending(call, status, record, result) or ("unknown", None)
            job.end(ending, result, error)

        return submission.run(partial(method, *args, **kwargs), end)

    @contained
    def _ending(
        self, call: "_ManagerCall", status: str | None, *outcome: object
    ) -> tuple[JobEnding, Any]:
        """The ending and the error of a job whose `run` has returned."""
        rule, values = self._rule, (*outcome, *call.args, *call.kwargs.values())
        records = [
            each for each in values if rule.error_field and not (each is None or is_id(each))
        ]
        if error := next(filter(None, (field(each, rule.error_field) for each in records)), None):
            return "failed", error
        if ending := job_ending(status):
            return ending, None
        # A `fail_job` that the rule doesn't name may be only for the last of several tries.
        if records or rule.fail or (self._has_fail_method and status is None):
            return "completed", None
        name = f"{self._source}.{call.method.__name__}"
        warn_once(name, "otelhooks: %s returned, but %s", name, _UNSEEN)
        return "unknown", None

    @contained
    def _to_run(self, call: "_ManagerCall") -> Submission | None:
        submission = self._find(call)
        inline = submitting.get()
        if submission is None and inline is not None and not inline.returned.is_set():
            submission = inline
        if submission is None:
            # A function is followed by its stand-in, unless the rule points to a record beside it.
            takes_function = any(map(callable, (*call.args, *call.kwargs.values())))
            if takes_function and self._id_at_path(call) is None:
                return None
            if self._is_covered(call) or (key := self._id_in(call)) is None:
                return None
            submission = self._followed.wait_for(call.manager, key)
        if submission is None:
            record = self._record(call.manager, key) if self._rule.name_field else None
            name = self._name_in(record) or self._name(call)
            submission = Submission(Job(name, self._source, {}))
            submission.job._registry = self._registry
            submission.key, submission.id = key, self._shown(call)
            self._followed.add_unknown(call.manager, submission)
        return None if submission.has_function else submission

    def _is_covered(self, call: "_ManagerCall") -> bool:
        return self._registry is default and is_covered(call.manager)

    def _find(self, call: "_ManagerCall") -> Submission | None:
        return self._followed.find(call.manager, self._id_in(call))

    def _id_at_path(self, call: "_ManagerCall") -> Any:
        """The id, if the rule's `id_field` begins with a parameter, as `message.task_id` does."""
        path = self._rule.id_field
        return self._id_of(field(call.arguments(), path)) if "." in path else None

    def _id_in(self, call: "_ManagerCall") -> Any:
        if (job_id := self._id_at_path(call)) is not None:
            return job_id
        arguments = call.arguments()
        values = (*(arguments[n] for n in self._id_fields if n in arguments), *arguments.values())
        return self._id_of(values[0]) if values else None

    def _id_of(self, value: object) -> Any:
        found = value if value is None or is_id(value) else field(value, self._id_fields)
        return found if is_id(found) else None

    def _shown(self, call: "_ManagerCall") -> Any:
        """The id to announce.

        Text is hashed unless it is a UUID, or its parameter is named as an id: it may be a prompt.
        """
        job_id = self._id_in(call)
        passed = [name for name, value in call.arguments().items() if value is job_id]
        is_text = isinstance(job_id, str) and not _UUID.fullmatch(job_id)
        if is_text and passed and not passed[0].endswith(("id", *self._id_fields)):
            return hashlib.sha256(job_id.encode(errors="replace")).hexdigest()[:16]
        return job_id

    def _name(self, call: "_ManagerCall", function: object = None) -> str:
        """The job's name, from the call's arguments or its `job` or `task` argument.

        Unless the rule says so, we look no deeper: a `name` in the job's payload may be a person's.
        """
        arguments = call.arguments()
        records = (arguments, *(arguments[name] for name in ("job", "task") if name in arguments))
        if named := self._name_in(*records, next(iter(arguments.values()), None)):
            return named
        if function is not None:
            return name_of(function)
        names = (field(record, ("job_name", "name", "kind")) for record in records)
        return next((name for name in names if isinstance(name, str)), self._source)

    def _name_in(self, *records: object) -> str | None:
        """The name at the rule's `name_field`. Any other object's text may show its arguments."""
        for record in records if self._rule.name_field else ():
            # Text is no record, though it has methods such as `title`.
            name = None if is_id(record) else field(record, self._rule.name_field)
            if isinstance(name, str | Enum):
                return label(name)
            if callable(name):
                return name_of(name)
        return None

    def _record(self, manager: object, job_id: object) -> Any:
        with suppress(Exception):
            name = getter_name(manager, self._rule)
            if name and not is_coroutine_function(getter := getattr(manager, name)):
                return getter(job_id)
        return None


class _ManagerCall:
    """One call of a manager's method. We may change its arguments before it is made."""

    def __init__(self, manager: object, method: Any, args: Any, kwargs: Any) -> None:
        self.manager = manager
        self.args = args
        self.kwargs = kwargs
        self.method = method
        self.result: Any = _NO_RESULT
        self.submission: Submission | None = None
        self.outer = submitting.get()

    def arguments(self) -> dict[str, Any]:
        return arguments_of(self.method, self.args, self.kwargs)
