"""`Job`, as an integration uses it."""

import asyncio

import pytest

from otelhooks import add_hook
from otelhooks.kit import Job, job_ending


class Abort(Exception): ...


class GentleAbort(Abort): ...


@pytest.fixture
def statuses():
    heard = []
    add_hook("job_*", lambda event: heard.append(event.status))
    return heard


@pytest.fixture(params=["sync", "async"])
def attempt(request):
    """Makes an attempt at a job, with its function as it is or as a coroutine function."""

    def attempt(job, function, *end, **options):
        async def as_coroutine():
            return function()

        async def awaiting():
            return await job.attempt(as_coroutine, *end, **options)

        if request.param == "sync":
            return job.attempt(function, *end, **options)
        return asyncio.run(awaiting())

    return attempt


def received():
    return Job.received("backup", "lib", 1, cancelled_by=["Abort"])


def test_an_attempt_returns_the_result_and_completes_the_job(attempt, statuses):
    assert attempt(received(), lambda: "done") == "done"
    assert statuses == ["running", "completed"]


@pytest.mark.parametrize(
    ("error", "ending"),
    [
        (ValueError, "failed"),
        (SystemExit, "failed"),
        (asyncio.CancelledError, "cancelled"),
        (Abort, "cancelled"),
        (GentleAbort, "cancelled"),
    ],
)
def test_the_class_of_its_exception_decides_how_a_job_ends(attempt, statuses, error, ending):
    def work():
        raise error

    with pytest.raises(error):
        attempt(received().again(), work)
    assert statuses == ["running", ending]


def test_an_end_of_ones_own_gets_the_outcome_and_decides(attempt, statuses):
    attempt(received(), lambda: "revoked", lambda job, status, _: job.end(job_ending(status)))
    assert statuses == ["running", "cancelled"]


def test_with_starts_false_a_job_starts_only_if_its_own_code_runs(attempt, statuses):
    attempt(received(), lambda: None, lambda job, *_: job.end("cancelled"), starts=False)
    assert statuses == ["cancelled"]
    job = received()
    attempt(job, job.around(lambda: None), starts=False)
    assert statuses == ["cancelled", "running", "completed"]
