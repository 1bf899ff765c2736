"""Celery, with a real Redis and a worker in another process."""

import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.jobs import (
    assert_in_the_submitters_trace,
    assert_the_retry_has_its_own_wait,
    endings,
)
from tests.support.programs import OTELHOOKS, packages

PROGRAMS = Path(__file__).with_name("programs")

CELERY_TASKS = (PROGRAMS / "celery_tasks.py").read_text()

CELERY = """
    import subprocess, sys
    from opentelemetry import trace
    import tasks

    def run(*signatures):
        for signature in signatures:
            print(repr(signature.delay().get(propagate=False))[:16])

    command = "-m celery -A tasks worker --pool prefork -c 1 --without-mingle --without-gossip"
    worker = subprocess.Popen([sys.executable, *command.split()], stdout=subprocess.DEVNULL)
    try:
        with trace.get_tracer("app").start_as_current_span("request"):
            run(%s)
    finally:
        worker.terminate()
        worker.wait()
"""


def test_each_task_ends_as_celery_recorded_it(compare, programs, receiver, redis):
    programs.write(CELERY_TASKS, "tasks.py")
    # Those that kill their process go first: a killed process loses what it had queued.
    order = "tasks.die.s(), tasks.hang.s(), tasks.add.s(1, 2).set(expires=-1), tasks.add.s(1, 2), "
    assert "private 3" in compare(CELERY % (order + "tasks.crash.s(), tasks.leave.s()"))
    assert len(receiver.events("job_submitted")) == 6
    assert endings(receiver) == [
        ("add", "cancelled"),
        ("add", "completed"),
        *[("crash", "failed")] * 2,
        ("die", "lost"),
        ("hang", "failed"),
        ("leave", "lost"),
    ]
    assert {s.attributes["error.type"] for s in receiver.spans("job tasks.crash")} == {"ValueError"}
    assert_the_retry_has_its_own_wait(receiver, "tasks.crash")
    assert_in_the_submitters_trace(receiver)


@pytest.mark.parametrize("launcher", [[], [*OTELHOOKS, "run", "--"]], ids=["alone", "under run"])
def test_beside_celerys_own_instrumentor_nothing_is_doubled(programs, receiver, redis, launcher):
    programs.write(CELERY_TASKS, "tasks.py")
    script = programs.write(
        CELERY.replace("[sys.executable,", "[*sys.argv[1:],") % "tasks.add.s(1, 2)"
    )
    python = [f"{packages('ecosystem')}/bin/opentelemetry-instrument", sys.executable]
    env = {**receiver.env, "PYTHONPATH": packages("ecosystem")}
    programs.command(*launcher, *python, script, *python, env=env)
    assert [event.name for event in receiver.events()] == [
        "job_submitted",
        "job_started",
        "job_completed",
    ]
    assert len(receiver.spans("run/tasks.add")) == 1
    assert receiver.spans("job ") == []
    assert {event.trace_id for event in receiver.events()} == {receiver.span("request").trace_id}


@pytest.mark.parametrize("pool", ["gevent", "eventlet"])
def test_a_worker_of_greenlets_announces_each_job_once(programs, receiver, redis, pool):
    programs.write(CELERY_TASKS, "tasks.py")
    source = CELERY.replace("prefork -c 1", f"{pool} -c 4") % "*[tasks.add.s(1, 2)] * 5"
    done = programs.run(source, env=receiver.env)
    assert done.stdout == "'private 3'\n" * 5
    assert "otelhooks:" not in done.stderr
    assert endings(receiver) == [("add", "completed")] * 5
    assert len(receiver.events()) == 15
    assert_in_the_submitters_trace(receiver)


@pytest.mark.parametrize(
    ("signal", "pool"),
    [
        ("celeryd_init", "solo"),
        ("worker_init", "threads"),
        ("worker_init", "prefork"),
        ("worker_process_init", "solo"),
        ("worker_process_init", "prefork"),
    ],
)
def test_a_worker_that_is_configured_in_one_of_its_signals_is_heard(
    programs, receiver, redis, signal, pool
):
    late = f"""
    import celery.worker.consumer  # It imports `build_tracer` by name.
    from celery import signals

    @signals.{signal}.connect
    def configure(**_):
        import otelhooks

        otelhooks.configure()
    """
    programs.write(CELERY_TASKS + textwrap.dedent(late), "tasks.py")
    programs.python(CELERY.replace("prefork", pool) % "tasks.add.s(1, 2)", env=receiver.env)
    assert endings(receiver) == [("add", "completed")]
    assert len(receiver.spans("job tasks.add")) == 1


def test_a_chords_polling_is_no_failure_and_an_unknown_task_is(compare, receiver, redis):
    source = (PROGRAMS / "celery_chord.py").read_text()
    assert compare(source) == "2 FAILURE\n"
    assert set(endings(receiver)) == {
        ("absent", "failed"),
        *[(name, "completed") for name in ("chord_unlock", "part", "total")],
    }
    assert len(receiver.spans("job celery.chord_unlock")) > 1
    assert_in_the_submitters_trace(receiver)
