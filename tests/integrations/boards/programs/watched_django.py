"""A watched Django model with an empty table, and what has been heard of it."""

import truth
from django.db import models
from django_board import Board, Task, create

import otelhooks


def said():
    found, heard[:] = heard[:], []
    return found


def model(name, /, base=models.Model, meta=(), **fields):
    options = type("Meta", (), {"app_label": "shop", **dict(meta)})
    return type(name, (base,), {"__module__": __name__, "Meta": options, **fields})


create(Task)
otelhooks.patch_kanban(Task)
(heard, _), dropped, raw = truth.listen(), truth.count_drops(), Board().raw
