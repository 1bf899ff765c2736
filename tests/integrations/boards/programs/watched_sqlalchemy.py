"""A watched SQLAlchemy model with an empty table, and what has been heard of it."""

import sqlalchemy as sa
import truth
from sqlalchemy import orm
from sqlalchemy_board import Base, Task, new_engine

import otelhooks


def said():
    found, heard[:] = heard[:], []
    return found


engine = new_engine()
Base.metadata.create_all(engine)
otelhooks.patch_kanban(Task)
heard, _ = truth.listen()
session = orm.Session(engine)


def move(status):
    return sa.update(Task).values(status=status)
