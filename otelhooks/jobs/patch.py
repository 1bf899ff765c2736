"""`patch_jobs`: job events for any manager, by following what is submitted to it."""

import re
import sys
import time
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, Unpack

from otelhooks import rules
from otelhooks.core.faults import contained, warn_once
from otelhooks.core.registry import HookRegistry, default
from otelhooks.jobs.conventions import KEYS, getter_name, role_of
from otelhooks.jobs.endings import JobEnding, ending_told, job_ending, status_in, stored_status
from otelhooks.jobs.job import Job
from otelhooks.jobs.manager_call import NO_RESULT, ManagerCall
from otelhooks.jobs.open_jobs import Followed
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
    field,
    is_coroutine_function,
    is_id,
    is_refusal,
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
_ONLY_QUEUES = re.compile(r"submit|enqueue|schedule|defer|add|create|queue|apply_async")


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
        self._followed = Followed()
        self._has_fail_method = False

    def choose(self, patch: Patch, name: str, function: Any) -> Wrapper | None:
        role = role_of(name, self._rule)
        if role is None:
            patch.report.note_unnamed(name, self._rule.ignore)
            return None
        patch.report.note(name, "wrapped", f"as {KEYS.get(role, 'complete')}")
        self._has_fail_method |= role == "failed"

        is_async = is_coroutine_function(function)
        return partial(self._call_async if is_async else self._call, role)

    def _call(self, role: str, wrapped: Any, manager: Any, args: Any, kwargs: Any) -> Any:
        call = ManagerCall(self._rule, self._module or manager, wrapped, args, kwargs)
        if role == "run":
            return self._run(call)

        def make() -> Any:
            self._before(role, call)
            call.result = wrapped(*call.args, **call.kwargs)
            return call.result

        return always(make, partial(self._after, role, call))

    async def _call_async(
        self, role: str, wrapped: Any, manager: Any, args: Any, kwargs: Any
    ) -> Any:
        call = ManagerCall(self._rule, self._module or manager, wrapped, args, kwargs)
        if role == "run":
            return await self._run(call)
        try:
            self._before(role, call)
            call.result = await wrapped(*call.args, **call.kwargs)
        finally:
            despite_an_interrupt(partial(self._after, role, call))
        return call.result

    def _before(self, role: str, call: ManagerCall) -> None:
        call.submission = self._submission(call) if role == "submit" else None
        if call.submission is not None:
            submitting.set(call.submission)
            self._followed.submitting(call.submission)
        elif call.method.__name__ in self._rule.fail:
            self._told_of_failure(call)

    def _after(self, role: str, call: ManagerCall) -> None:
        """The manager's method has returned or raised. After an interrupt, this is run again."""
        is_refused = call.result is NO_RESULT or is_refusal(call.result)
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
    def _submission(self, call: ManagerCall) -> Submission | None:
        """The new job that a call submits. Its function, if it has one, gets a stand-in."""
        outer = call.outer
        if (outer and not outer.returned.is_set()) or self._is_covered(call):
            return None
        function = call.function()
        if function is None and (known := self._find(call)) and not known.job.ended:
            return None  # `start_job(id)`, for a job that was submitted earlier.
        name = call.job_name(self._source, function)
        job = Job(name, self._source, {}, submitted_at=time.time(), registry=self._registry)
        submission = Submission(job, call.arguments().get("job_id"))
        if function is not None:
            stand_in = submission.stand_in(function)
            call.args, call.kwargs = replace_argument(call.args, call.kwargs, function, stand_in)
        return submission

    @contained
    def _accept(self, call: ManagerCall, submission: Submission) -> None:
        """The manager has taken the job. Learn its id, and announce it unless it is known."""
        result = None if call.result is NO_RESULT else call.result
        job_id = shown = call.id_of(result)
        submission.job.name = call.name_in(result) or submission.job.name
        known = self._followed.find(call.manager, job_id)
        if (
            known is not None
            and known is not submission
            and not known.job.ended
            and not known.candidates
        ):
            submission.returned.set()  # The manager knew this job already.
            submission.job.submitted(job_id, announce=False)
            return
        if job_id is None and not submission.has_function:
            job_id, shown = call.job_id(), call.id_to_announce()
        submission.key = job_id
        if job_id is not None:
            self._followed.add(call.manager, submission)
        is_future = hasattr(result, "add_done_callback") and hasattr(result, "cancelled")
        submission.accepted(shown, result if is_future else None)

    @contained
    def _reported(self, role: str, call: ManagerCall) -> None:
        """The manager was told to start, cancel, complete or fail a job. See whether it did."""
        submission = self._find(call)
        if submission is None:
            return
        job = submission.job
        if role == "submit":
            if not (submission.has_function or _ONLY_QUEUES.match(call.method.__name__)):
                job.start()
            return
        record, arguments = call.read_record(submission.key or job.id), call.arguments()
        ending = job_ending(status := status_in(record, record))
        # The worker's own report holds, even if the job is already queued for its next run.
        is_believed = status is None or (role != "cancel" and running.get() is submission)
        # A function that is already running may ignore the request, so wait for how it ends.
        if is_believed and not (submission.has_function and job.started_at is not None):
            ending = ending or ending_told(arguments, job_ending(role) or "cancelled")
        if ending:
            job.end(ending, arguments.get("result"), arguments.get("error"))

    @contained
    def _told_of_failure(self, call: ManagerCall) -> None:
        """End the job before the rule's `fail` method runs, since that may submit it again."""
        submission = self._find(call) or running.get()
        given = (*call.values(), sys.exception())
        error = next((each for each in given if isinstance(each, BaseException)), None)
        if submission is not None:
            arguments = call.arguments()
            ending = ending_told(arguments, "failed")
            submission.job.end(ending, arguments.get("result"), error or arguments.get("error"))

    def _run(self, call: ManagerCall) -> Any:
        """Call the method by which a worker runs a job, as one attempt at that job."""
        run = partial(call.method, *call.args, **call.kwargs)
        submission = self._to_run(call)
        if submission is None:
            return run()
        given = next(iter(call.values()), None)
        status_before = stored_status(given)

        def end(job: Job, result: Any, error: BaseException | None) -> None:
            if error is not None or job.ended:
                job.finish(result, error)
                return
            # Workers often catch the job's error, and only note it in its record.
            record = call.read_record(submission.key or job.id)
            status = status_in(record, record)
            if status is None and stored_status(given) != status_before:
                status = stored_status(given)
            ending, noted = self._ending(call, status, record, result) or ("unknown", None)
            job.end(ending, result, noted)

        return submission.run(run, end)

    @contained
    def _ending(
        self, call: ManagerCall, status: str | None, *outcome: object
    ) -> tuple[JobEnding, Any]:
        """The ending and the error of a job whose `run` has returned."""
        rule, values = self._rule, (*outcome, *call.values())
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
    def _to_run(self, call: ManagerCall) -> Submission | None:
        """The job that a worker's call will run, unless its function's stand-in follows it."""
        submission = self._find(call)
        inline = submitting.get()
        if submission is None and inline is not None and not inline.returned.is_set():
            submission = inline
        if submission is None:
            # A function is followed by its stand-in, unless the rule points to a record beside it.
            takes_function = any(map(callable, call.values()))
            if takes_function and call.id_at_path() is None:
                return None
            if self._is_covered(call) or (key := call.job_id()) is None:
                return None
            submission = self._followed.wait_for(call.manager, key)
        if submission is None:
            record = call.read_record(key) if self._rule.name_field else None
            name = call.name_in(record) or call.job_name(self._source)
            submission = Submission(Job(name, self._source, {}, registry=self._registry))
            submission.key, submission.id = key, call.id_to_announce()
            self._followed.add_unknown(call.manager, submission)
        return None if submission.has_function else submission

    def _is_covered(self, call: ManagerCall) -> bool:
        return self._registry is default and is_covered(call.manager)

    def _find(self, call: ManagerCall) -> Submission | None:
        return self._followed.find(call.manager, call.job_id())
