"""A signal at each line of a job. The program that these run says what must hold each time."""

from pathlib import Path

import pytest

from tests.support.programs import ROOT

pytestmark = pytest.mark.fault

PROGRAM = Path(__file__).with_name("programs") / "interrupted.py"
QUEUES = ["by_function", "by_id", "celery", "rq", "huey", "dramatiq"]


@pytest.fixture
def run(programs, redis):
    def run(queue, *how):
        if queue in ("huey", "dramatiq"):
            programs.use("queues")
        env = {"PYTHONPATH": str(ROOT)}
        done = programs.command(programs.interpreter, PROGRAM, queue, *how, env=env)
        assert int(done.stdout) > 100

    return run


@pytest.mark.parametrize("queue", QUEUES)
def test_the_program_gets_its_exception_and_the_job_ends(run, queue):
    run(queue, "raises")


def test_an_interrupt_may_land_as_a_job_fails(run):
    run("by_function", "raises", "failing")


@pytest.mark.parametrize("queue", ["by_id", "celery"])
def test_a_handler_may_fire_an_event(run, queue):
    run(queue, "fires")
