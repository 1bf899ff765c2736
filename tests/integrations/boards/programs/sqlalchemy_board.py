"""Each way to write to a SQLAlchemy model: with the driver or SQLModel that `FLAVOUR` names."""

import asyncio
import os
from contextlib import contextmanager

import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from truth import IS_SQLITE, URL

import otelhooks

FLAVOUR = os.environ.get("FLAVOUR")
insert = sqlite.insert if IS_SQLITE else postgresql.insert

if FLAVOUR == "sqlmodel":
    from sqlmodel import Field, Session, SQLModel

    class Task(SQLModel, table=True):
        id: int | None = Field(default=None, primary_key=True)
        status: str = Field(default="todo")
        note: str = ""

else:
    Session = orm.Session

    class Base(orm.DeclarativeBase):
        pass

    class Task(Base):
        __tablename__ = "task"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        status: orm.Mapped[str] = orm.mapped_column(default="todo")
        note: orm.Mapped[str] = orm.mapped_column(default="")


def new_engine(**options):
    driver = "psycopg2" if FLAVOUR == "psycopg2" else "psycopg"
    return sa.create_engine(URL.replace("postgresql", f"postgresql+{driver}"), **options)


class Board:
    errors = (sa.exc.DBAPIError, orm.exc.StaleDataError, orm.exc.ObjectDeletedError)

    def __init__(self, session):
        self._session, self._depth = session, 0

    @contextmanager
    def transaction(self):
        self._depth += 1
        try:
            with self._session.begin_nested() if self._depth > 1 else self._session.begin():
                yield
        finally:
            self._depth -= 1

    def recover(self):
        self._session.close()

    def _done(self, *statement):
        result = statement and orm.Session.execute(self._session, *statement)
        count = getattr(result, "rowcount", None)
        if statement and getattr(statement[0], "exported_columns", None):
            count = len(result.all())
        self._session.flush() if self._depth else self._session.commit()
        return count

    def raw(self, sql):
        return self._done(sa.text(sql))

    def _tasks(self, ids):
        return self._session.scalars(sa.select(Task).where(Task.id.in_(ids))).all()

    def create(self, status):
        self._session.add_all([Task(status=status), Task()])
        self._done()

    def create_many(self, status):
        self._done(sa.insert(Task), [{"status": status}, {"status": "todo"}])
        return self._done(sa.insert(Task).values([{"status": status}]).returning(Task))

    def create_if_absent(self, ids, status):
        rows = [{"id": -i, "status": status} for i in ids]
        return self._done(insert(Task).values(rows).on_conflict_do_nothing())

    def upsert(self, ids, status):
        upsert = insert(Task).on_conflict_do_update(index_elements=["id"], set_={"status": status})
        rows = [{"id": -i, "status": status} for i in ids]
        count = self._session.connection().execute(upsert, rows).rowcount
        return count, self._done()

    def save(self, ids, status):
        for task in self._tasks(ids):
            self._session.expire(task)
            task.status = status
        self._done()

    def save_another_field(self, ids, status):
        return self._done(sa.update(Task).where(Task.id.in_(ids)).values(note=status))

    def update_many(self, ids, status):
        rows = [{"id": task.id, "status": status} for task in self._tasks(ids)]
        self._session.bulk_update_mappings(Task, rows)
        self._done()

    def update_where(self, other, status):
        return self._done(sa.update(Task).where(Task.status == other).values(status=status))

    def update_all(self, status):
        return self._done(sa.update(Task).values(status=status))

    def claim(self, other, status):
        anyone = sa.select(Task.id).where(Task.status == other).order_by(sa.func.random()).limit(1)
        claim = sa.update(Task).where(Task.id.in_(anyone)).values(status=status)
        return self._done(claim.returning(Task))

    def delete(self, ids):
        for task in self._tasks(ids[:1]):
            self._session.delete(task)
        self._done()

    def delete_where(self, ids, status):
        return self._done(sa.delete(Task).where(Task.status == status, Task.id > min(ids)))


def play(game):
    if FLAVOUR in ("async", "async psycopg"):
        return asyncio.run(_play_async(game))
    with Session(new_engine(pool_size=1)) as session:
        return game(Board(session))


async def _play_async(game):
    url = URL.replace("sqlite", "sqlite+aiosqlite", 1) if IS_SQLITE else URL
    driver = "asyncpg" if FLAVOUR == "async" else "psycopg"
    engine = create_async_engine(url.replace("postgresql:", f"postgresql+{driver}:"))
    async with AsyncSession(engine) as session:
        await session.run_sync(lambda inner: game(Board(inner)))
    await engine.dispose()
    await otelhooks.drain()
