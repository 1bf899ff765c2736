"""Seeded random writes through each ORM, checked against an audit that the database keeps."""

import json
from collections import Counter
from operator import itemgetter

import pytest

from tests.support.boards import replay

ORMS = ["django", "sqlalchemy", "async", "sqlmodel"]


def play(programs, orm, rule, processes):
    module = "django_board" if orm == "django" else "sqlalchemy_board"
    flags = [flag.format(module) for flag in rule]
    game = ["-m", "random_play", module, processes, 400 // processes]
    done = programs.otelhooks("run", *flags, *game, env={"FLAVOUR": orm})
    assert "internal error" not in done.stderr
    found = json.loads(done.stdout)
    assert len(found["happened"]) > 300
    assert found["dropped"] or "The rule" not in done.stderr
    return found


def by_task(changes):
    return sorted(changes, key=itemgetter(0))


def as_events(changes):
    for task, before, after in changes:
        kind = "created" if before is None else "deleted" if after is None else "moved"
        data = {"task_id": task, "status": after, "from_status": before, "to_status": after}
        yield f"kanban_task_{kind}", data


def assert_exact(found):
    assert found["dropped"] == 0
    assert by_task(found["heard"]) == by_task(found["happened"])
    assert replay(as_events(found["heard"])) == dict(found["table"])


def assert_true_or_counted(heard, dropped, happened):
    heard, happened = Counter(map(tuple, heard)), Counter(map(tuple, happened))
    assert not heard - happened
    assert (happened - heard).total() <= dropped
    assert heard.total() > happened.total() / 2


@pytest.mark.parametrize("processes", [1, 4])
@pytest.mark.parametrize("orm", ORMS)
def test_a_models_events_are_what_happened(programs, database, orm, processes):
    found = play(programs, orm, ["--kanban", "{}:Task"], processes)
    if database == "older_postgresql" and processes > 1:
        assert_true_or_counted(found["heard"], found["dropped"], found["happened"])
    else:
        assert_exact(found)


@pytest.mark.parametrize("database", ["postgresql", "older_postgresql"], indirect=True)
@pytest.mark.parametrize("driver", ["psycopg2", "async psycopg"])
def test_the_other_drivers_are_as_exact(programs, database, driver):
    assert_exact(play(programs, driver, ["--kanban", "{}:Task"], processes=1))


@pytest.mark.parametrize("orm", [*ORMS[:3], "psycopg2", "async psycopg"])
def test_racing_writers_in_restricted_roles_fare_as_without_us(programs, database, orm, request):
    module, env = "django_board" if orm == "django" else "sqlalchemy_board", {"FLAVOUR": orm}
    alone = json.loads(programs.command(programs.interpreter, "-m", "race", module, env=env).stdout)
    is_sqlite = database == "sqlite"
    env["DATABASE"] = (
        f"{programs.env['DATABASE']}2" if is_sqlite else request.getfixturevalue(database)()
    )
    done = programs.otelhooks("run", "--kanban", f"{module}:Task", "-m", "race", module, env=env)
    watched, history = json.loads(done.stdout), alone["history"]

    assert watched["history"] == history
    assert_true_or_counted(watched["heard"], watched["dropped"], history["happened"])
    assert "internal error" not in done.stderr
    outcomes = str(history["outcomes"])
    if is_sqlite:
        assert "database is locked" in outcomes and watched["dropped"] == 0
    else:
        assert "permission denied" in outcomes and history["waits"] > 10


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.parametrize("orm", ORMS[:3])
def test_a_tables_events_are_what_happened(programs, database, orm):
    found = play(programs, orm, ["--kanban-table", "task"], processes=4)
    order = str if orm == "django" else itemgetter(0)  # In its autocommit, timestamps can tie.
    assert sorted(found["heard"], key=order) == sorted(found["happened"], key=order)
