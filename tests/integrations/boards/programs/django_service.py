"""A store that writes in its caller's Django transaction."""

from contextlib import suppress

from django.db import IntegrityError, models, transaction
from django_board import create
from watched_django import model, said

import otelhooks


class Service:
    def get_task(self, task_id):
        return Note.objects.values("id", "status").get(id=task_id)

    def move_task(self, task_id, status):
        Note.objects.filter(id=task_id).update(status=status)


class InMemory:
    def get_task(self, task_id):
        return in_memory[task_id]

    def move_task(self, task_id, status):
        in_memory[task_id] = status


in_memory = {2: "todo"}
Note = model("Note", status=models.TextField())
create(Note)
Note.objects.create(status="todo")
otelhooks.patch_kanban(Service), otelhooks.patch_kanban(InMemory)
with transaction.atomic():
    Service().move_task(1, "a")
    with suppress(IntegrityError), transaction.atomic():
        Service().move_task(1, "undone")
        InMemory().move_task(2, "stays")
        Service().move_task(1, None)
    assert said() == [(2, "todo", "stays")]
assert said() == [(1, "todo", "a")]
