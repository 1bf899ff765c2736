import asyncio

import pytest
from sqlalchemy import create_engine, event, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import (
    DeclarativeBase,
    Mapped,
    Session,
    mapped_column,
    scoped_session,
    sessionmaker,
)

from otelhooks import add_hook, drain, patch_kanban
from tests.support.boards import story


class Base(DeclarativeBase):
    pass


class Task(Base):
    __tablename__ = "tasks"
    id: Mapped[int] = mapped_column(primary_key=True)
    status: Mapped[str]


class Store:
    """Leaves committing to its caller."""

    def __init__(self, session):
        self.session = session

    def get_task(self, task_id):
        return self.session.get(Task, task_id)

    def create_task(self, task_id):
        self.session.add(Task(id=task_id, status="todo"))

    def move_task(self, task_id, status):
        self.get_task(task_id).status = status

    def delete_task(self, task_id):
        self.session.delete(self.get_task(task_id))

    def complete_task(self, task_id, fail=False):
        with self.session.begin():
            self.move_task(task_id, "done")
            if fail:
                raise RuntimeError


@pytest.fixture
def engine(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path}/board.db", connect_args={"isolation_level": None})
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    Base.metadata.create_all(engine)
    with Session(engine) as session, session.begin():
        session.add(Task(id=1, status="todo"))
    yield engine
    engine.dispose()


@pytest.fixture(params=["plain", "scoped"])
def store(request, engine):
    patch_kanban(Store)
    session = Session(engine) if request.param == "plain" else scoped_session(sessionmaker(engine))
    yield Store(session)
    session.close()


@pytest.mark.parametrize("keeper", ["boards.journal", "integrations.boards.sqlalchemy.stores"])
def test_a_session_keeps_a_limited_number_of_changes(store, heard, telemetry, monkeypatch, keeper):
    monkeypatch.setattr(f"otelhooks.{keeper}.MAX_UNCOMMITTED", 1)
    _kept = store.get_task(1)  # So that no query flushes between the moves.
    store.move_task(1, "doing")
    store.move_task(1, "review")
    store.session.commit()
    assert story(heard) == ["moved todo>doing"]
    assert telemetry.dropped() == {("delivery", "too_many"): 1}


def test_events_wait_for_the_commit(store, engine, heard):
    seen_elsewhere = []

    @add_hook("kanban_task_moved")
    def look(_):
        with Session(engine) as other:
            seen_elsewhere.append(other.get(Task, 1).status)

    store.move_task(1, "doing")
    store.create_task(2)
    assert heard == []
    store.session.commit()
    assert story(heard) == ["moved todo>doing", "created todo"]
    assert seen_elsewhere == ["doing"]


@pytest.mark.parametrize("ending", ["rollback", "close"])
def test_a_rollback_announces_nothing_and_leaves_nothing_behind(store, heard, ending):
    store.create_task(2)
    store.delete_task(1)
    getattr(store.session, ending)()
    assert heard == []
    store.create_task(2)
    store.session.commit()
    assert story(heard) == ["created todo"]


@pytest.mark.parametrize("outer", ["commit", "rollback"])
def test_a_change_in_a_savepoint_is_announced_only_if_it_is_committed(store, heard, outer):
    with store.session.begin_nested():
        store.move_task(1, "doing")
    with pytest.raises(RuntimeError), store.session.begin_nested():
        store.move_task(1, "review")
        raise RuntimeError
    getattr(store.session, outer)()
    assert story(heard) == (["moved todo>doing"] if outer == "commit" else [])


def test_our_reads_leave_no_transaction_open(store, heard):
    with pytest.raises(RuntimeError):
        store.complete_task(1, fail=True)
    assert heard == []
    store.complete_task(1)
    assert story(heard) == ["moved todo>done", "done"]
    store.session.begin()


def test_an_async_session_passed_as_an_argument(engine, heard):
    class Repository:
        async def get_task(self, db, task_id):
            return await db.get(Task, task_id)

        async def move_task(self, db, task_id, status):
            (await db.get(Task, task_id)).status = status

        async def complete_task(self, db, task_id):
            async with db.begin():
                await self.move_task(db, task_id, "done")

    async def main():
        async_engine = create_async_engine(engine.url.set(drivername="sqlite+aiosqlite"))
        async with AsyncSession(async_engine) as db:
            await Repository().move_task(db, 1, "lost")
            await db.rollback()
            await Repository().move_task(db, 1, "doing")
            await db.commit()
            await Repository().complete_task(db, 1)
        await async_engine.dispose()
        await drain()

    patch_kanban(Repository)
    asyncio.run(main())
    assert story(heard) == ["moved todo>doing", "moved doing>done", "done"]


def test_what_a_create_adds_is_left_for_the_program_to_finish_and_flush(engine, heard):
    class Lazy(Store):
        def __init__(self, session):
            self._sessions = [session]

        @property
        def session(self):
            return self._sessions[0]

        def add_task(self):
            self.session.add(task := Task())
            return task

    patch_kanban(Lazy)
    with Session(engine) as session:
        Lazy(session).add_task().status = "draft"
        Lazy(session).move_task(2, "todo")
        Lazy(session).delete_task(1)
        session.commit()
        Lazy(session).create_task(2)
        with pytest.raises(IntegrityError):
            Lazy(session).move_task(3, "done")
    assert story(heard) == ["created draft", "moved draft>todo", "deleted"]


def test_a_store_on_a_core_connection_waits_for_its_commit(engine, heard):
    class Rows:
        def get_task(self, connection, task_id):
            return connection.scalar(select(Task.status).where(Task.id == task_id))

        def move_task(self, connection, task_id, status):
            connection.execute(update(Task).where(Task.id == task_id).values(status=status))

    patch_kanban(Rows)
    with engine.connect() as connection:
        Rows().move_task(connection, 1, "lost")
        connection.rollback()
        Rows().move_task(connection, 1, "doing")
        with pytest.raises(RuntimeError), connection.begin_nested():
            Rows().move_task(connection, 1, "review")
            raise RuntimeError
        connection.commit()
    assert story(heard) == ["moved todo>doing"]
