"""The usual words for an ending, and what each of them announces."""

import sqlite3
from contextlib import closing

import pytest

from otelhooks import patch_kanban


@pytest.mark.parametrize(
    ("statuses", "rule", "endings"),
    [
        ("SUCCESS", {}, ["done"]),
        ("Succeeded", {}, ["done"]),
        ("FAILURE", {}, ["failed"]),
        ("CRASHED", {}, ["failed"]),
        ("CANCELED", {}, []),
        ("Resolved Closed", {}, ["done"]),
        ("resolved open resolved", {}, ["done", "done"]),
        ("error success", {}, ["failed", "done"]),
        ("resolved closed", {"done": "closed"}, ["done"]),
        ("shipped delivered", {"done": ["shipped", "delivered"]}, ["done", "done"]),
    ],
)
def test_a_task_announces_each_ending_once_in_any_case(heard, statuses, rule, endings):
    patch_kanban(table="runs", **rule)
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.execute("create table runs (id integer primary key, status)")
        db.execute("insert into runs values (1, 'STARTED')")
        for status in statuses.split():
            db.execute("update runs set status = ?", [status])
    names = [event.event_name.removeprefix("kanban_task_") for event in heard]
    assert names.count("moved") == len(statuses.split())
    assert [name for name in names if name not in ("created", "moved")] == endings
