import asyncio
import enum
import gc
import pickle
import queue
import threading
import unittest.mock
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from opentelemetry import context

from otelhooks import add_hook, patch_jobs

PROGRAMS = Path(__file__).with_name("programs")


def story(heard):
    return [(event.event_name, event.status) for event in heard]


SUBMITTED, STARTED = ("job_submitted", "pending"), ("job_started", "running")


class Threads:
    def __init__(self):
        self.pool = ThreadPoolExecutor(1)
        self.futures = {}

    def submit(self, function, *args, on_done=None):
        job_id = f"job-{len(self.futures)}"
        self.futures[job_id] = self.pool.submit(function, *args)
        return job_id

    def start_job(self, function):
        job_id = self.submit(function)
        self.futures[job_id].exception()  # Over before anyone knows its id.
        return job_id

    def cancel_job(self, job_id):
        return self.futures[job_id].cancel()


@pytest.fixture
def jobs():
    assert patch_jobs(Threads).status == "applied"
    manager = Threads()
    yield manager
    manager.pool.shutdown()


def test_a_job_runs_in_a_span_of_its_submitters_trace(jobs, heard, telemetry):
    def add(a, b):
        telemetry.tracer.start_span("inside").end()
        return a + b

    with telemetry.tracer.start_as_current_span("request"):
        job_id = jobs.submit(add, 1, 2, on_done=print)
    assert jobs.futures[job_id].result() == 3
    assert story(heard) == [SUBMITTED, STARTED, ("job_completed", "completed")]
    assert {event.job_id for event in heard} == {job_id}
    assert heard[-1].result == 3
    job = telemetry.parent(telemetry.span("inside"))
    assert job.name == "job add"
    assert telemetry.parent(job).name == "request"
    assert telemetry.count("otelhooks.job.wait") == telemetry.count("otelhooks.job.duration") == 1


def test_a_job_that_fails_before_submit_returns_is_told_in_order_and_once(jobs, heard, telemetry):
    job_id = jobs.start_job(lambda: {}["classified"])
    assert story(heard) == [SUBMITTED, STARTED, ("job_completed", "failed")]
    assert (heard[-1].job_id, heard[-1].error_type) == (job_id, "KeyError")
    assert telemetry.span("job").failed
    assert b"classified" not in telemetry.raw()


def test_only_a_cancel_that_worked_is_announced(jobs, heard):
    running, release = threading.Event(), threading.Event()
    first = jobs.submit(lambda: (running.set(), release.wait()))
    second = jobs.submit(print)
    running.wait()
    assert (jobs.cancel_job(first), jobs.cancel_job(second)) == (False, True)
    release.set()
    jobs.pool.shutdown()
    endings = [(e.job_id, e.status) for e in heard if e.event_name == "job_completed"]
    assert endings == [(second, "cancelled"), (first, "completed")]


def test_a_refused_job_announces_nothing(jobs, heard):
    jobs.pool.shutdown()
    with pytest.raises(RuntimeError):
        jobs.submit(print)
    assert heard == []


def test_each_attempt_completes_once(heard):
    class Retrying:
        def submit(self, function):
            try:
                return function(1)
            except ZeroDivisionError:
                return function(0)

    patch_jobs(Retrying)
    Retrying().submit(lambda tries_left: 1 / (1 - tries_left))
    failed, completed = ("job_completed", "failed"), ("job_completed", "completed")
    assert story(heard) == [SUBMITTED, STARTED, failed, STARTED, completed]


def test_an_async_manager_of_functions_and_coroutines(heard, telemetry):
    class Tasks:
        async def submit(self, work):
            return asyncio.create_task(work if asyncio.iscoroutine(work) else work())

    async def fetch():
        await asyncio.sleep(0)
        telemetry.tracer.start_span("inside").end()
        return "page"

    async def main():
        assert (
            await (await Tasks().submit(fetch)) == await (await Tasks().submit(fetch())) == "page"
        )
        (await Tasks().submit(fetch)).cancel()
        await asyncio.sleep(0)

    patch_jobs(Tasks)
    asyncio.run(main())
    assert [e.status for e in heard if e.event_name == "job_completed"] == [
        *("completed", "completed", "cancelled")
    ]
    assert [telemetry.parent(span).name for span in telemetry.spans("inside")] == ["job fetch"] * 2


def test_jobs_that_are_only_data_are_followed_to_the_method_that_runs_them(heard, telemetry):
    class Mailer:
        def __init__(self):
            self.queue, self.statuses = queue.Queue(), {}

        def enqueue(self, name, body):
            self.queue.put({"id": 1})
            return 1

        def deliver(self, job):
            self.statuses[job["id"]] = "FAILED"

        def get_status(self, job_id):
            return self.statuses[job_id]

    patch_jobs(Mailer, run="deliver")
    mailer = Mailer()
    with telemetry.tracer.start_as_current_span("request"):
        mailer.enqueue("welcome", "Dear reader")
    mailer.deliver(mailer.queue.get())
    assert story(heard) == [SUBMITTED, STARTED, ("job_completed", "failed")]
    assert telemetry.parent(telemetry.span("job welcome")).name == "request"


@pytest.mark.parametrize(
    "getter",
    ["get(self, block=True)", "get(self, job_id=None)", "get_job(self, worker_id=None)"],
)
def test_a_method_that_may_take_a_job_away_is_never_called(heard, getter):
    class Jobs(list):
        exec(f"def {getter}: return self.pop(0)")

        def submit(self, job):
            self.append(job)

        def run_job(self, job):
            pass

    patch_jobs(Jobs)
    jobs = Jobs()
    for name in "abc":
        jobs.submit({"id": name})
    jobs.run_job(jobs.pop(0))
    assert jobs == [{"id": "b"}, {"id": "c"}]
    assert heard[-1].status == "unknown"


@pytest.mark.parametrize(("getter", "rule"), [("get_job", {}), ("get", {"get": "get"})])
def test_a_getter_that_is_known_to_read_gives_the_ending(heard, getter, rule):
    class Jobs:
        def run_job(self, job_id):
            pass

    setattr(Jobs, getter, lambda self, job_id: {"status": "failed"})
    patch_jobs(Jobs, **rule)
    Jobs().run_job(1)
    assert heard[-1].status == "failed"


def test_a_stored_job_does_not_need_otelhooks_to_be_read():
    class Durable:
        def enqueue(self, function):
            self.stored = pickle.dumps(function)

    patch_jobs(Durable)
    (durable := Durable()).enqueue(len)
    assert b"otelhooks" not in durable.stored
    assert pickle.loads(durable.stored) is len


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_job_in_a_process_pool_stays_in_its_submitters_trace(programs, receiver, method):
    source = f"""
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        from opentelemetry import trace

        if __name__ == "__main__":
            with ProcessPoolExecutor(1, multiprocessing.get_context({method!r})) as pool:
                with trace.get_tracer("app").start_as_current_span("request"):
                    print(pool.submit(pow, 2, 3).result())
    """
    flags = ("--jobs", "concurrent.futures.process:ProcessPoolExecutor")
    assert programs.run(source, *flags, env=receiver.env).stdout == "8\n"
    events = receiver.events()
    assert [event.name for event in events] == ["job_submitted", "job_started", "job_completed"]
    assert len({event.data["job_id"] for event in events}) == 1
    job, request = receiver.span("job pow"), receiver.span("request")
    assert job.parent == request.id
    assert job.resource["process.pid"] != request.resource["process.pid"]
    assert {event.trace_id for event in events} == {request.trace_id}
    assert receiver.count("otelhooks.job.duration") == 1


def test_neither_a_prompt_nor_a_name_in_the_payload_is_exported(telemetry):
    class Queue:
        def enqueue(self, prompt, payload):
            pass

        def run_job(self, prompt):
            pass

    patch_jobs(Queue)
    queue = Queue()
    queue.enqueue("a private prompt", {"name": "a private name"})
    queue.run_job("a private prompt")
    assert len({event.data["job_id"] for event in telemetry.events()}) == 1
    assert len(telemetry.events()) == 3
    assert b"private" not in telemetry.raw()


def test_a_job_that_the_manager_already_has_is_not_submitted_again(heard):
    class Deduplicating:
        def submit(self, function):
            return "the-only-job"

    patch_jobs(Deduplicating)
    manager = Deduplicating()
    manager.submit(print)
    manager.submit(print)
    assert story(heard) == [SUBMITTED]


@pytest.mark.filterwarnings(
    "error::RuntimeWarning", "error::pytest.PytestUnraisableExceptionWarning"
)
def test_a_coroutine_keeps_the_applications_context_and_is_cancelled_quietly(telemetry):
    class Tasks:
        def submit(self, coroutine):
            return asyncio.ensure_future(coroutine)

    async def job():
        return context.get_value("tenant")

    async def main():
        context.attach(context.set_value("tenant", "acme"))
        Tasks().submit(job()).cancel()
        return await Tasks().submit(job())

    patch_jobs(Tasks)
    assert asyncio.run(main()) == "acme"
    gc.collect()


@pytest.mark.parametrize("kind", ["async", "sync"])
def test_a_worker_on_a_loop_never_waits_for_submit_to_return(telemetry, kind):
    class Manager:
        async def submit(self, name):
            queue.put_nowait(number := next(numbers))
            await all_have_run.wait()
            return number

        def process_job(self, job_id): ...
        async def run_job(self, job_id): ...

    async def work():
        for _ in range(3):
            job_id = await queue.get()
            await manager.run_job(job_id) if kind == "async" else manager.process_job(job_id)
        manager.process_job(99)  # Another process has submitted this one.
        all_have_run.set()

    async def main():
        with telemetry.tracer.start_as_current_span("request"):
            submitting = asyncio.gather(*map(manager.submit, "abc"))
        await asyncio.gather(work(), submitting)

    queue, all_have_run, numbers = asyncio.Queue(), asyncio.Event(), iter(range(3))
    patch_jobs(Manager)
    manager, heard = Manager(), []
    add_hook("job_*", heard.append, observe=True)
    with unittest.mock.patch.object(threading.Event, "wait", side_effect=AssertionError):
        asyncio.run(main())
    steps = {n: [e.event_name for e in heard if e.job_id == n] for n in (0, 1, 2, 99)}
    whole = ["job_submitted", "job_started", "job_completed"]
    assert steps == {0: whole, 1: whole, 2: whole, 99: whole[1:]}
    assert {e.job_name for e in heard if e.job_id != 99} == set("abc")
    assert {span.parent for span in telemetry.spans("job ")} == {telemetry.span("request").id}


def test_a_pool_that_extends_the_standard_one_leaves_that_alone(heard):
    class Pool(ThreadPoolExecutor): ...

    before = vars(ThreadPoolExecutor)["submit"]
    patch_jobs(Pool)
    with Pool() as pool:
        assert pool.submit(abs, -1).result() == 1
    assert vars(ThreadPoolExecutor)["submit"] is before
    assert len(heard) == 3


def test_a_job_that_is_retried_before_submit_returns_is_submitted_once(heard):
    class Manager:
        async def submit(self, name):
            await retried.wait()
            return 1

        async def run_job(self, job_id): ...

        def status(self, run_id):
            return "failed"

    async def work():
        await manager.run_job(1)
        await manager.run_job(1)
        retried.set()

    async def main():
        await asyncio.gather(manager.submit("a"), work())

    patch_jobs(Manager)
    manager, retried = Manager(), asyncio.Event()
    asyncio.run(main())
    assert sorted(story(heard)) == [
        *[("job_completed", "failed")] * 2,
        *[("job_started", "running")] * 2,
        ("job_submitted", "pending"),
    ]


class Swallowing:
    def enqueue(self, job):
        return job["id"]

    def run_job(self, job):
        try:
            return 1 / job["by"]
        except ZeroDivisionError as error:
            job["outcome"] = {"error": repr(error)}
            self._report()

    async def process_job(self, job):
        try:
            return 1 / job["by"]
        except ZeroDivisionError as error:
            job["outcome"] = {"error": repr(error)}
            self._report()

    def _report(self):
        pass


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("rule", [{"fail": "_report"}, {"error_field": "outcome.error"}])
def test_a_rule_can_say_where_a_swallowed_error_goes(heard, rule, is_async):
    patch_jobs(Swallowing, **rule)
    manager = Swallowing()
    for by in (1, 0):
        manager.enqueue(job := {"id": f"by-{by}", "by": by})
        asyncio.run(manager.process_job(job)) if is_async else manager.run_job(job)
    ends = [event for event in heard if event.event_name == "job_completed"]
    assert [event.status for event in ends] == ["completed", "failed"]
    assert "division by zero" in ends[1].error


def endings(heard):
    return [event.status for event in heard if event.event_name == "job_completed"]


def test_a_worker_that_may_have_swallowed_an_error_is_not_said_to_have_completed(heard, caplog):
    patch_jobs(Swallowing)
    for by in (1, 0):
        Swallowing().run_job({"id": by, "by": by})
    assert endings(heard) == ["unknown", "unknown"]
    assert caplog.text.count("Swallowing.run_job returned, but") == 1


def test_a_rule_can_say_that_the_worker_raises_its_jobs_errors(heard):
    class Worker:
        def run_job(self, job_id):
            return 1 / job_id

    patch_jobs(Worker, fail="run_job")
    Worker().run_job(1)
    with pytest.raises(ZeroDivisionError):
        Worker().run_job(0)
    assert endings(heard) == ["completed", "failed"]


@pytest.mark.parametrize(
    ("before", "after", "ending"),
    [
        ("queued", "SUCCESS", "completed"),
        ("queued", "CRASHED", "failed"),
        ("queued", "Revoked", "cancelled"),
        ("running", "queued", "unknown"),
        ("done", "done", "unknown"),  # That is left from its last run.
    ],
)
def test_a_status_that_the_worker_sets_on_the_job_is_its_ending(heard, before, after, ending):
    class Worker:
        def run_job(self, job):
            job["status"] = after

    patch_jobs(Worker)
    Worker().run_job({"id": 1, "status": before})
    assert endings(heard) == [ending]


@pytest.mark.parametrize(
    ("report", "ending"),
    [("fail_job", "failed"), ("complete_job", "completed"), ("retry", "unknown")],
)
def test_a_job_that_is_already_queued_again_ends_as_its_worker_reported(heard, report, ending):
    class Manager:
        def enqueue(self, job_id): ...
        def fail_job(self, job_id): ...
        def complete_job(self, job_id): ...
        def retry(self, job_id): ...

        def run_job(self, job_id):
            getattr(self, report)(job_id)

        def get_status(self, job_id):
            return "queued"

    patch_jobs(Manager)
    (manager := Manager()).enqueue(1)
    manager.run_job(1)
    assert endings(heard) == [ending]


@pytest.mark.parametrize(
    ("told", "rule", "ending"),
    [
        ({}, {}, "completed"),
        ({"status": "FAILURE"}, {}, "failed"),
        ({"status": "bounced"}, {}, "unknown"),
        ({"error": "it broke"}, {}, "failed"),
        ({"success": False}, {}, "failed"),
        ({"status": "succeeded"}, {"fail": "finish_job"}, "completed"),
        ({"status": 500}, {"fail": "finish_job"}, "failed"),
    ],
)
def test_a_method_for_every_ending_is_heard_out(heard, told, rule, ending):
    class Manager:
        def enqueue(self, job_id): ...
        def finish_job(self, job_id, **how): ...

    patch_jobs(Manager, **rule)
    (manager := Manager()).enqueue(1)
    manager.finish_job(1, **told)
    assert endings(heard) == [ending]


def test_a_status_that_takes_a_query_to_read_is_left_alone(heard):
    class Job:
        id, status = 1, property(lambda _: queries.append("status"))

    class Worker:
        def run_job(self, job): ...

    queries = []
    patch_jobs(Worker)
    Worker().run_job(Job())
    assert endings(heard) == ["unknown"]
    assert queries == []


def test_an_error_field_with_no_record_to_look_in_shows_no_success(heard):
    class Worker:
        def run_job(self, job_id): ...

    patch_jobs(Worker, error_field="error")
    Worker().run_job(1)
    assert endings(heard) == ["unknown"]


def test_a_job_that_is_no_longer_followed_is_counted(telemetry, monkeypatch):
    class Remote:
        def submit_job(self, job_id):
            return job_id

    monkeypatch.setattr("otelhooks.jobs.open_jobs.MAX_FOLLOWED", 2)
    patch_jobs(Remote)
    manager = Remote()
    for job_id in range(1, 4):
        manager.submit_job(job_id)
    assert telemetry.dropped() == {("delivery", "too_many"): 1}


class Kind(enum.Enum):
    MAIL = "mail"


@pytest.mark.parametrize(
    ("name_field", "given", "name"),
    [
        ("what", "mail", "mail"),
        ("what", Kind.MAIL, "mail"),
        ("title", {"title": "mail"}, "mail"),
        ("what.spec.handler", {"spec": {"handler": divmod}}, "divmod"),
        ("route", "anything", "as stored"),
        ("what", {"to": "a private address"}, "Queue"),
        ("title", "some text", "Queue"),
    ],
)
def test_a_rule_can_say_where_a_jobs_name_is(heard, name_field, given, name):
    class Queue:
        def enqueue(self, what):
            return {"id": 1, "route": "as stored"}

        def run_job(self, job_id): ...

    patch_jobs(Queue, name_field=name_field)
    (manager := Queue()).enqueue(given)
    manager.run_job(1)
    assert [event.job_name for event in heard] == [name] * 3


def test_the_rules_name_comes_before_the_functions(heard):
    class Inline:
        def submit(self, function, label=None):
            function()

    patch_jobs(Inline, name_field="label")
    Inline().submit(dict, label="mail")
    Inline().submit(dict)
    assert [event.job_name for event in heard] == ["mail"] * 3 + ["dict"] * 3


def test_a_worker_that_gets_only_an_id_reads_the_jobs_name(heard):
    class Worker:
        def run_job(self, job_id): ...

        def get_job(self, job_id):
            return {"handler": "mail", "status": "done"}

    patch_jobs(Worker, name_field="handler")
    Worker().run_job(1)
    assert [event.job_name for event in heard] == ["mail"] * 2


def test_a_rule_can_point_to_a_record_beside_the_jobs_function(heard):
    class Receiver:
        def run_job(self, target, message):
            return {"error": target()}

    patch_jobs(Receiver, id_field="message.id", name_field="message.task", error_field="error")
    Receiver().run_job(lambda: "it broke", {"id": "a", "task": "mail"})
    assert (heard[-1].job_id, heard[-1].job_name, heard[-1].status) == ("a", "mail", "failed")


def test_a_scheduler_that_lists_due_jobs_has_submitted_none(heard):
    class Queue:
        def schedule(self, lock):
            return []

    patch_jobs(Queue)
    Queue().schedule(1)
    assert heard == []


FORKING = (PROGRAMS / "forking_manager.py").read_text()


@pytest.mark.parametrize("call", ["submit(dict)", "spawn(dict)", "launch(dict)", "enqueue('a')"])
def test_a_job_keeps_one_id_when_its_manager_forks_before_submit_returns(programs, call):
    said = programs.python(f"{FORKING}\nManager().{call}").stdout.split()
    assert sorted(said[::2]) == ["job_completed", "job_started", "job_submitted"]
    assert len(set(said[1::2])) == 1


def test_a_waiting_job_is_started_by_start_job_but_not_by_queueing_it_again(heard):
    class Manager:
        def enqueue(self, job_id): ...
        def start_job(self, job_id): ...

    patch_jobs(Manager)
    (manager := Manager()).enqueue(1)
    manager.enqueue(1)
    assert story(heard) == [SUBMITTED]
    manager.start_job(1)
    assert story(heard) == [SUBMITTED, STARTED]
