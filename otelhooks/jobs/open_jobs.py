"""The unfinished jobs under one patch, by their manager and the id that it knows them by.

A worker can be quicker than `submit` is to return that id. Its job is then unknown for a moment.
"""

import threading
import time
from collections import OrderedDict
from itertools import islice

from otelhooks.core import loops
from otelhooks.core.faults import contained
from otelhooks.core.unpatched import at_fork
from otelhooks.jobs.submission import Submission, submitting
from otelhooks.kit.announcements import report_dropped
from otelhooks.kit.interrupt_safe import locked

MAX_FOLLOWED = 100_000
_SUBMIT_WAIT = 0.25


class Followed:
    """Matches a job that a worker runs with the call that submitted it."""

    def __init__(self) -> None:
        self._by_id: OrderedDict[tuple[int, str], Submission] = OrderedDict()
        self._reset()
        at_fork(before=self._before_fork, after_in_child=self._in_child)

    @contained
    def _before_fork(self) -> None:
        """A child can't learn what `submit` will return here, so its function needs an id now."""
        for submission in list(self._in_flight):
            if submission.has_function:
                submission.settle_id()

    def _in_child(self) -> None:
        submitting.set(None)  # That call returns only in the parent, so no event may wait for it.
        self._reset()

    def _reset(self) -> None:
        self._lock = threading.RLock()
        self._in_flight: set[Submission] = set()
        self._unknown: list[Submission] = []

    def find(self, manager: object, job_id: object) -> Submission | None:
        return self._by_id.get((id(manager), str(job_id)))

    def submitting(self, submission: Submission) -> None:
        self._in_flight.add(submission)

    @locked
    def add(self, manager: object, submission: Submission) -> None:
        """Follow a job that was accepted. If a worker has begun it already, merge the two."""
        key = (id(manager), str(submission.key))
        if (early := self._by_id.get(key)) is not None and submission in early.candidates:
            early.job.name = submission.job.name
            early.job.submitted_at = submission.job.submitted_at
            self._unknown = [each for each in self._unknown if each is not early]
            submission.job, early.candidates = early.job, set()
        self._by_id[key] = submission
        while len(self._by_id) > MAX_FOLLOWED or any(
            map(_is_over, islice(self._by_id.values(), 1))
        ):
            _, oldest = self._by_id.popitem(last=False)
            if not (oldest.job.ended or oldest.has_function):  # We won't hear how it ends.
                report_dropped("too_many")

    @contained
    def returned(self, submission: Submission) -> None:
        """A `submit` call has returned, so it is no longer a candidate for any unknown job.

        A job with no candidates left was submitted in another process, and its events can go out.
        """
        for stranger in self._rule_out(submission):
            stranger.release_its_events()

    @locked
    def _rule_out(self, submission: Submission) -> list[Submission]:
        self._in_flight.discard(submission)
        self._unknown = [
            early for early in self._unknown if early.candidates or not early.returned.is_set()
        ]
        for early in self._unknown:
            early.candidates.discard(submission)
        return [early for early in self._unknown if not early.candidates]

    def wait_for(self, manager: object, job_id: object) -> Submission | None:
        """Wait a moment for `submit` to return this id, and so learn the trace. Never on a loop."""
        deadline = time.monotonic() + _SUBMIT_WAIT
        for pending in [] if loops.is_running() else list(self._in_flight):
            if pending.is_elsewhere() and self.find(manager, job_id) is None:
                pending.returned.wait(deadline - time.monotonic())
        return self.find(manager, job_id)

    def add_unknown(self, manager: object, early: Submission) -> None:
        """A job that is about to run, and that any of the `submit` calls in flight may be for.

        Its events wait until we know. If those calls are all in one trace, it runs in that trace.
        """
        if not self._hold(manager, early):
            early.release_its_events()

    @locked
    def _hold(self, manager: object, early: Submission) -> bool:
        early.candidates = set(self._in_flight)
        if early.candidates:
            carrier, *others = (each.job.carrier for each in early.candidates)
            if all(other == carrier for other in others):
                early.job.carrier = carrier
            self._unknown.append(early)
            self._by_id[id(manager), str(early.key)] = early
        return bool(early.candidates)


def _is_over(submission: Submission) -> bool:
    return submission.job.ended and not submission.candidates
