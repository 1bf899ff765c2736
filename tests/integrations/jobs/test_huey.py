"""huey's ways of not running a task, and of running one after another."""

from pathlib import Path

import pytest

from tests.support.jobs import (
    assert_in_the_submitters_trace,
    assert_the_retry_has_its_own_wait,
    endings,
)

PROGRAMS = Path(__file__).with_name("programs")

HUEY = (PROGRAMS / "huey_setup.py").read_text()


@pytest.fixture(autouse=True)
def environment(programs):
    programs.use("queues")


def test_a_job_that_huey_holds_back_is_cancelled_and_an_unknown_one_fails(compare, receiver):
    source = (PROGRAMS / "huey_endings.py").read_text()
    compare(source, env={"PYTHONPATH": str(PROGRAMS)})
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
def test_pipelines_chords_and_retries_stay_in_the_submitters_trace(compare, receiver, immediate):
    source = f"""
        from huey import chord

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
