"""Statuses in related tables and in choices, and models that inherit."""

import uuid

from django.db import models
from django_board import Task, create
from watched_django import model, said

import otelhooks

Stage = models.IntegerChoices("Stage", "TODO IN_PROGRESS")
Lane = model("Lane", name=models.TextField())
Card = model(
    "Card",
    id=models.UUIDField(primary_key=True, default=uuid.uuid4),
    column=models.ForeignKey(Lane, models.CASCADE),
)
Bug = model("Bug", stage=models.IntegerField(choices=Stage.choices, default=1))
Child, Proxy = model("Child", Task), model("Proxy", Task, {"proxy": True})
create(Lane, Card, Bug, Child)
otelhooks.patch_kanban(Card, status_field="column.name")
otelhooks.patch_kanban(Bug)

todo, done = Lane.objects.create(name="todo"), Lane.objects.create(name="done")
card = Card.objects.create(column=todo)
Card.objects.bulk_create([Card(id=card.id, column=done)], ignore_conflicts=True)
assert Card.objects.filter(column__name="todo").update(column=done) == 1
done.delete()
key = card.id
assert said() == [(key, None, "todo"), (key, "todo", "done"), (key, "done", None)]

Bug.objects.bulk_create([Bug()], ignore_conflicts=True)
bug = Bug.objects.get()
bug.stage = models.F("stage") + 1
bug.save()
assert said() == [(1, None, "todo"), (1, "todo", "in_progress")]

Child.objects.create()
Child.objects.update(status="a")
Proxy.objects.update(status="b")
assert Task.objects.filter(id__in=[]).update(status="c") == 0
assert said() == [(1, None, "todo"), (1, "todo", "a"), (1, "a", "b")]
