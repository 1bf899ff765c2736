"""Ends SQLAlchemy's transactions in each way, and checks what is announced."""

from contextlib import suppress

import sqlalchemy as sa
import truth
from sqlalchemy import orm
from sqlalchemy_board import Task, new_engine
from watched_sqlalchemy import move, said

import otelhooks

engine = new_engine(pool_size=1, max_overflow=0, pool_timeout=0)
session = orm.Session(engine)
look = otelhooks.add_hook("kanban_task_created", lambda event: engine.connect().close())
session.add(Task())
session.commit()
assert said() == [(1, None, "todo")]

session.execute(move("closed on"))
session.close()
with engine.begin() as connection:
    connection.execute(move("a"))
    assert said() == []
assert said() == [(1, "todo", "a")]

# After a swallowed error, PostgreSQL turns the commit into a rollback.
with engine.begin() as connection:
    connection.execute(move("b"))
    with suppress(sa.exc.DBAPIError):
        connection.execute(sa.text("SELECT nonsense"))
assert said() == [(1, "a", "b")] * truth.IS_SQLITE

with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
    assert connection.scalars(move("c").returning(Task.id)).all() == [1]
    assert [after for *_, after in said()] == ["c"]
