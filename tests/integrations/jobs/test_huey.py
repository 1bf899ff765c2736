"""huey's ways of not running a task, and of running one after another."""

import pytest

from tests.support.jobs import (
    assert_in_the_submitters_trace,
    assert_the_retry_has_its_own_wait,
    endings,
)

HUEY = """
    import contextlib, logging
    from huey import CancelExecution, MemoryHuey, chord
    from huey.exceptions import HueyException
    from opentelemetry import trace

    logging.disable()
    request = trace.get_tracer("app").start_as_current_span("request")
    huey = MemoryHuey()

    @huey.task()
    def add(*numbers):
        return sum(numbers)

    def work():
        while len(huey):
            with contextlib.suppress(HueyException, TypeError):
                huey.execute(huey.dequeue())
"""


@pytest.fixture(autouse=True)
def environment(programs):
    programs.use("queues")


def test_what_it_decides_by_itself(compare, receiver):
    source = """
        def task(name, function=print, **options):
            return huey.task(name=name, **options)(lambda: function())

        def interrupt():
            raise KeyboardInterrupt

        @huey.pre_execute()
        def gate(task):
            if task.name == "vetoed":
                raise CancelExecution

        huey.signal()(lambda signal, task, *_: print(task.name, signal))
        huey.lock_task("held").acquire()
        with request:
            task("expired", expires=-1)()
            task("vetoed")()
            task("locked", huey.lock_task("held")(print))()
            task("interrupted", interrupt)()
            task("unstorable", lambda: (n for n in ()))()
            (absent := task("absent"))()
        absent.unregister()
        print(len(huey.pending()))
        work()
    """
    compare(HUEY, source)
    assert endings(receiver) == [
        ("absent", "failed"),
        *[(name, "cancelled") for name in ("expired", "interrupted", "locked")],
        ("unstorable", "failed"),
        ("vetoed", "cancelled"),
    ]
    assert [len(receiver.events(name)) for name in ("job_submitted", "job_started")] == [6, 3]
    assert_in_the_submitters_trace(receiver)


def test_a_task_that_returns_a_coroutine_ends_and_its_caller_gets_that_coroutine(compare, receiver):
    source = """
        async def later(): ...

        huey.results = False
        coroutine = later()
        huey.task(name="lazy")(lambda: coroutine)()
        print(huey.execute(huey.dequeue()) is coroutine)
        coroutine.close()
    """
    assert compare(HUEY, source) == "True\n"
    assert endings(receiver) == [("lazy", "completed")]


@pytest.mark.parametrize("immediate", [False, True], ids=["queued", "immediate"])
def test_pipelines_chords_and_retries(compare, receiver, immediate):
    source = f"""
        huey.immediate = {immediate}
        total = huey.task(name="total")(lambda numbers: sum(numbers))
        crash = huey.task(name="crash", retries=1)(lambda: 1 / 0)
        with request:
            piped = huey.enqueue(first := add.s(1, 2).then(add, 3))
            joined = huey.enqueue(chord([add.s(1), add.s(2)], total.s()))
            huey.enqueue(crash.s().then(add))
        work()
        print(piped.get(), joined.get(), sorted(vars(first)))
    """
    assert compare(HUEY, source).startswith("[3, 6] 3")
    assert endings(receiver) == [
        *[("add", "completed")] * 4,
        *[("crash", "failed")] * 2,
        ("total", "completed"),
    ]
    assert len(receiver.events("job_submitted")) == 6
    assert_the_retry_has_its_own_wait(receiver, "__main__.crash")
    assert_in_the_submitters_trace(receiver)
