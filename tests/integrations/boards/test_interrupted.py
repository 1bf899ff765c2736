"""A signal at each line of a commit. The program that these run says what must hold each time."""

from pathlib import Path

import pytest

from tests.support.programs import ROOT

pytestmark = pytest.mark.fault

PROGRAM = Path(__file__).with_name("programs") / "interrupted.py"
MODELS = ["Django autocommit", "Django atomic", "SQLAlchemy"]
OTHERS = ["Table commit", "Table with", "Store", "Store exclusive"]
on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@pytest.fixture
def run(programs, database):
    def run(commit, handler):
        env = {"PYTHONPATH": str(ROOT)}
        done = programs.command(programs.interpreter, PROGRAM, commit, handler, env=env)
        assert int(done.stdout) > 100

    return run


@on_sqlite
@pytest.mark.parametrize("commit", [*MODELS, *OTHERS, "Django first", "Table first"])
def test_the_program_gets_its_exception_and_a_change_is_announced_or_counted(run, commit):
    run(commit, "raises")


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_no_transaction_of_ours_stays_open_on_postgresql(run):
    run("Django first", "raises")


@on_sqlite
@pytest.mark.parametrize("commit", [*MODELS, "Table commit", "Store"])
def test_a_handler_may_fire_an_event(run, commit):
    run(commit, "fires")


@on_sqlite
@pytest.mark.parametrize("commit", ["Django autocommit", "Table first", "Store exclusive"])
def test_a_handler_may_move_another_task(run, commit):
    run(commit, "writes")


@on_sqlite
@pytest.mark.parametrize("commit", ["Django autocommit", "Table commit"])
def test_a_handler_that_moves_the_same_task_causes_no_false_event(run, commit):
    run(commit, "overwrites")
