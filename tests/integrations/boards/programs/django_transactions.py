"""Ends Django's transactions in each way, and checks what is announced."""

from contextlib import suppress

from django.db import DatabaseError, IntegrityError, connection, transaction
from django_board import Task
from watched_django import said

import otelhooks

task = Task.objects.create()
assert said() == [(1, None, "todo")]

# A callback that raises doesn't lose ours, and a subscriber may query.
otelhooks.add_hook("kanban_task_moved", lambda event: Task.objects.count())
with suppress(ZeroDivisionError), transaction.atomic():
    transaction.on_commit(lambda: 1 / 0)
    Task.objects.update(status="a")
    by_hand = transaction.savepoint()
    Task.objects.update(status="undone")
    transaction.savepoint_rollback(by_hand)
    assert (said(), len(connection.run_on_commit)) == ([], 1)
assert said() == [(1, "todo", "a")]

# After a swallowed error, PostgreSQL turns the commit into a rollback.
with transaction.atomic():
    Task.objects.update(status="b")
    with suppress(DatabaseError):
        connection.cursor().execute("SELECT nonsense")
assert said() == [(1, "a", "b")] * (Task.objects.get().status == "b")

with suppress(IntegrityError):
    Task.objects.create(id=1)
Task.objects.update(status="b")
said()
transaction.set_autocommit(False)
for status, end in ("x", transaction.rollback), ("c", transaction.commit):
    Task.objects.update(status=status)
    assert said() == []
    end()
assert said() == [(1, "b", "c")]
Task.objects.update(status="closed on")
connection.close()
transaction.commit()
with transaction.atomic():
    task.delete()
assert said() == [(1, "c", None)]
