"""Seeded random writes through each ORM, checked against an audit that the database keeps."""

import json
from operator import itemgetter

import pytest

from tests.support.boards import replay

ORMS = ["django", "sqlalchemy", "async", "sqlmodel"]


def play(programs, orm, rule, processes):
    module = "django_board" if orm == "django" else "sqlalchemy_board"
    flags = [flag.format(module) for flag in rule]
    game = ["-m", "random_play", module, processes, 400 // processes]
    done = programs.otelhooks("run", *flags, *game, env={"FLAVOUR": orm})
    assert "The rule" not in done.stderr
    assert "can't" not in done.stderr
    found = json.loads(done.stdout)
    assert len(found["happened"]) > 300
    return found


def by_task(changes):
    return sorted(changes, key=itemgetter(0))


def as_events(changes):
    for task, before, after in changes:
        kind = "created" if before is None else "deleted" if after is None else "moved"
        data = {"task_id": task, "status": after, "from_status": before, "to_status": after}
        yield f"kanban_task_{kind}", data


@pytest.mark.parametrize("processes", [1, 4])
@pytest.mark.parametrize("orm", ORMS)
def test_a_models_events_are_what_happened(programs, database, orm, processes):
    found = play(programs, orm, ["--kanban", "{}:Task"], processes)
    assert by_task(found["heard"]) == by_task(found["happened"])
    assert replay(as_events(found["heard"])) == dict(found["table"])


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.parametrize("orm", ORMS[:3])
def test_a_tables_events_are_what_happened(programs, database, orm):
    found = play(programs, orm, ["--kanban-table", "task"], processes=4)
    order = str if orm == "django" else itemgetter(0)  # In its autocommit, timestamps can tie.
    assert sorted(found["heard"], key=order) == sorted(found["happened"], key=order)
