"""APScheduler, with jobs on its loop, in threads and in another process."""

from pathlib import Path

from tests.support.jobs import assert_in_the_submitters_trace, endings

PROGRAMS = Path(__file__).with_name("programs")

SCHEDULED = (PROGRAMS / "apscheduler_executors.py").read_text()


def test_each_kind_of_executor_runs_its_jobs_in_the_submitters_trace(compare, receiver):
    assert compare(SCHEDULED).count("private 3") == 2
    assert endings(receiver) == [
        *[("add", "completed")] * 2,
        *[("crash", "failed")] * 2,
        ("late", "cancelled"),
        ("wait", "completed"),
    ]
    assert [span.failed for span in receiver.spans("job crash")] == [True, True]
    assert len({span.resource["process.pid"] for span in receiver.spans("job ")}) == 2
    assert_in_the_submitters_trace(receiver)


def test_an_executor_gets_the_schedulers_own_objects_however_they_are_passed(compare, receiver):
    source = """
        from datetime import UTC, datetime
        from apscheduler.executors.base import BaseExecutor, run_job
        from apscheduler.schedulers.background import BackgroundScheduler

        class Inline(BaseExecutor):
            def _do_submit_job(self, given, run_times):
                print(given is job, given.func is print, run_times is twice)
                self._run_job_success(given.id, run_job(given, "default", run_times, "quiet"))

        executor = Inline()
        scheduler = BackgroundScheduler(executors={"default": executor})
        scheduler.start(paused=True)
        job = scheduler.add_job(print, args=["ran"], misfire_grace_time=None)
        twice = [datetime.now(UTC)] * 2
        executor.submit_job(run_times=twice, job=job)
    """
    assert compare(source) == "True True True\nran\nran\n"
    assert endings(receiver) == [("print", "completed")] * 2


def test_executors_that_were_imported_before_the_first_hook_are_heard(programs):
    source = SCHEDULED.replace(
        "logging.disable()", "import otelhooks; otelhooks.add_hook('job_completed', print)"
    )
    assert programs.python(source).stdout.count("JobCompletedInput") == 6


def test_a_firing_that_is_skipped_while_the_last_still_runs_is_cancelled(compare, receiver):
    source = """
        import logging, threading
        from apscheduler import events
        from apscheduler.schedulers.background import BackgroundScheduler

        logging.disable()
        skipped = threading.Event()
        scheduler = BackgroundScheduler(job_defaults={"misfire_grace_time": None})
        scheduler.add_job(skipped.wait, "interval", seconds=0.01, name="slow")
        scheduler.add_listener(
            lambda _: (scheduler.pause(), skipped.set()), events.EVENT_JOB_MAX_INSTANCES
        )
        scheduler.start()
        skipped.wait()
        scheduler.shutdown()
    """
    compare(source)
    assert endings(receiver) == [("slow", "cancelled"), ("slow", "completed")]
    assert [len(receiver.events(name)) for name in ("job_submitted", "job_started")] == [2, 1]
