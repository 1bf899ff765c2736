"""A store announces only what is committed, and our reads leave its connections alone."""

import contextvars
import queue
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from sqlalchemy import orm

from otelhooks import add_hook, patch_kanban
from otelhooks.boards.stores import lock_check
from tests.support.boards import story

UNREADABLE = ("delivery", "unreadable")
GET, MOVE = "SELECT status FROM tasks WHERE id = ?", "UPDATE tasks SET status = ? WHERE id = ?"


@pytest.fixture
def db(tmp_path):
    with closing(sqlite3.connect(tmp_path / "board.db", check_same_thread=False)) as db:
        db.executescript("""
            CREATE TABLE tasks (id INTEGER PRIMARY KEY, status NOT NULL);
            INSERT INTO tasks VALUES (1, 'todo'), (2, 'todo');
        """)
        yield db


PLACES = {
    "attribute": lambda self: self.link,
    "helper": lambda self: self.helper.link,
    "cursor": lambda self: self.pointer,
    "thread": lambda self: self.mine.link,
    "context": lambda self: self.variable.get(),
}


def board_on(db, link=PLACES["attribute"]):
    class Board:
        def __init__(self):
            self.link, self.helper, self.pointer = db, SimpleNamespace(link=db), db.cursor()
            self.mine, self.variable = threading.local(), contextvars.ContextVar("db", default=db)
            self.mine.link = db
            self.variable.set(db)

        def get_task(self, task_id):
            return link(self).execute(GET, [task_id]).fetchone()[0]

        def move_task(self, task_id, status):
            db.execute(MOVE, (status, task_id))

        def complete_task(self, task_id):
            with db:
                self.move_task(task_id, "done")
                self.move_task(task_id + 1, "ready")

    patch_kanban(Board)
    return Board()


@pytest.mark.parametrize("place", PLACES)
def test_a_change_that_the_caller_will_commit_is_counted(
    db, telemetry, heard, warnings_logged, place
):
    board_on(db, PLACES[place]).move_task(1, "lost")
    db.rollback()
    assert heard == []
    assert telemetry.dropped() == {UNREADABLE: 1}
    assert "--kanban-table" in warnings_logged()[0]


def test_what_the_store_commits_is_announced(db, telemetry, heard):
    board_on(db).complete_task(1)
    assert story(heard) == ["moved todo>done", "done", "moved todo>ready"]
    assert not telemetry.dropped()


def test_our_read_does_not_commit_the_callers_writes(db):
    class Board:
        def get_task(self, connection, task_id):
            with connection:
                return connection.execute(GET, [task_id]).fetchone()[0]

        def move_task(self, connection, task_id, status):
            connection.execute(MOVE, (status, task_id))

    patch_kanban(Board)
    Board().move_task(db, 1, "lost"), Board().move_task(db, 2, "lost")
    db.rollback()
    assert db.execute("SELECT status FROM tasks").fetchall() == [("todo",), ("todo",)]


def test_another_threads_call_on_the_connection_is_not_the_callers_transaction(db, heard):
    has_written, may_commit = threading.Event(), threading.Event()

    class Board:
        def get_task(self, task_id):
            return db.execute(GET, [task_id]).fetchone()[0]

        def move_task(self, task_id, then):
            with db:
                db.execute(MOVE, ("doing", task_id))
                then()

    patch_kanban(Board)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(Board().move_task, 1, lambda: (has_written.set(), may_commit.wait()))
        has_written.wait()
        Board().move_task(2, tuple)
        may_commit.set()
    assert [event.task_id for event in heard] == [2, 1]


class Base(orm.DeclarativeBase): ...


class Task(Base):
    __tablename__ = "tasks"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    status: orm.Mapped[str]


@pytest.fixture
def engine(db, tmp_path):
    engine = sa.create_engine(f"sqlite:///{tmp_path}/board.db", pool_size=2, max_overflow=0)
    yield engine
    engine.dispose()


@pytest.fixture
def session(engine):
    with orm.Session(engine) as session:
        yield session


def status_of(task_id):
    return sa.select(Task.status).where(Task.id == task_id)


def setting(task_id, status):
    return sa.update(Task).where(Task.id == task_id).values(status=status)


def repository(session, **methods):
    """It reaches its session in a way that no search could follow."""
    find = {"session": session}.get

    class Repository:
        def get_task(self, task_id):
            return find("session").get(Task, task_id)

        def move_task(self, task_id, status):
            find("session").get(Task, task_id).status = status

    patch_kanban(cls := type("Repository", (Repository,), methods))
    return cls()


def test_a_session_is_heard_wherever_it_is_kept(session, heard):
    repository(session).move_task(1, "lost")
    session.flush(), session.rollback()
    repository(session).move_task(1, "doing")
    assert heard == []
    session.commit()
    assert story(heard) == ["moved todo>doing"]


def test_a_connections_change_is_announced_after_its_commit(engine, db, heard):
    class Rows:
        def get_task(self, connection, task_id):
            return connection.scalar(status_of(task_id))

        def move_task(self, connection, task_id, status):
            connection.execute(setting(task_id, status))

    seen = []
    add_hook("kanban_task_moved", lambda _: seen.extend(db.execute(GET, [1])))
    patch_kanban(Rows)
    with engine.begin() as connection:
        Rows().move_task(connection, 1, "doing")
    assert seen == [("doing",)]


def test_a_store_that_rereads_after_its_commit_needs_no_other(engine, session, heard):
    def move_task(self, task_id, status):
        (task := session.get(Task, task_id)).status = status
        session.commit()
        session.refresh(task)

    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    repository(session, move_task=move_task).move_task(1, "doing")
    assert story(heard) == ["moved todo>doing"]


def test_in_autocommit_the_flush_is_the_commit(engine, heard):
    with orm.Session(engine.execution_options(isolation_level="AUTOCOMMIT")) as session:
        repository(session).move_task(1, "doing")
        assert heard == []
        session.flush()
    assert story(heard) == ["moved todo>doing"]


def test_a_savepoint_that_was_never_sent_undoes_its_change(session, heard):
    store = repository(session)
    kept = session.get(Task, 2)
    store.move_task(1, "doing")
    with pytest.raises(RuntimeError), session.begin_nested():
        store.move_task(kept.id, "lost")
        raise RuntimeError
    session.commit()
    assert story(heard) == ["moved todo>doing"]


def test_our_read_does_not_flush_an_unfinished_object(session, heard):
    task = session.get(Task, 1)
    store = repository(
        session,
        get_task=lambda self, task_id: session.query(Task).filter_by(id=task_id).one(),
        move_task=lambda self, task_id, status: setattr(task, "status", status),
    )
    session.add(unfinished := Task())
    store.move_task(1, "doing")
    unfinished.status = "todo"
    session.commit()
    assert story(heard) == ["moved todo>doing"]


def refreshed(session, task_id):
    session.refresh(task := session.get(Task, task_id))
    return task


RELOADING = {
    "refresh": refreshed,
    "expire_all": lambda session, task_id: session.expire_all() or session.get(Task, task_id),
    "get": lambda session, task_id: session.get(Task, task_id, populate_existing=True),
    "query": lambda session, task_id: session.query(Task).populate_existing().all()[task_id - 1],
}


@pytest.mark.parametrize("getter", RELOADING)
def test_a_getter_that_reloads_does_not_undo_an_unflushed_change(session, db, heard, getter):
    store = repository(session, get_task=lambda self, task_id: RELOADING[getter](session, task_id))
    store.move_task(1, "doing")
    session.commit()
    assert db.execute(GET, [1]).fetchone() == ("doing",)
    assert story(heard) == ["moved todo>doing"]


DISCARDING = {
    "refresh": orm.Session.refresh,
    "expire": lambda session, task: session.expire(task, ["status"]),
    "expunge": orm.Session.expunge,
}


@pytest.mark.parametrize("how", DISCARDING)
def test_a_change_that_is_discarded_before_the_flush_is_not_announced(session, heard, how):
    store, tasks = repository(session), session.scalars(sa.select(Task)).all()
    store.move_task(2, "review")
    store.move_task(1, "lost")
    DISCARDING[how](session, tasks[0])
    store.move_task(1, "doing")
    session.commit()
    assert story(heard) == ["moved todo>review", "moved todo>doing"]


def test_nor_is_a_new_task_that_is_expunged(session, heard):
    store = repository(session, add_task=lambda self, task: session.add(task))
    store.add_task(lost := Task(status="lost"))
    store.add_task(Task(status="todo"))
    session.expunge(lost)
    session.commit()
    assert story(heard) == ["created todo"]


def test_an_unflushed_deletion_inside_another_call_is_announced(session, heard):
    def complete_task(self, task_id):
        self.move_task(task_id, "done")
        self.delete_task(task_id + 1)

    def delete_task(self, task_id):
        session.delete(session.get(Task, task_id))

    repository(session, complete_task=complete_task, delete_task=delete_task).complete_task(1)
    session.commit()
    assert story(heard) == ["moved todo>done", "done", "deleted"]


def test_a_change_that_a_getter_of_columns_cannot_see_yet_is_counted(session, telemetry):
    store = repository(session, get_task=lambda self, task_id: session.scalar(status_of(task_id)))
    store.move_task(1, "doing")
    assert telemetry.dropped() == {UNREADABLE: 1}


def on_its_own_connection(engine):
    class Board:
        def get_task(self, task_id):
            with engine.connect() as own:
                return own.scalar(status_of(task_id))

        def move_task(self, task_id, status, connection):
            connection.execute(setting(task_id, status))

    patch_kanban(Board)
    return Board()


def test_a_change_that_the_getters_own_connection_cannot_see_yet_is_counted(engine, telemetry):
    with engine.begin() as connection:
        on_its_own_connection(engine).move_task(1, "doing", connection)
    assert telemetry.dropped() == {UNREADABLE: 1}


def test_an_exhausted_engine_costs_an_event(engine, telemetry, warnings_logged, monkeypatch):
    monkeypatch.setattr(lock_check, "PATIENCE", 0.01)
    with engine.connect(), engine.begin() as last:
        on_its_own_connection(engine).move_task(1, "doing", last)
    assert telemetry.dropped() == {UNREADABLE: 1}
    assert "waits for a pool's connection" in warnings_logged()[0]


def test_an_exhausted_queue_of_connections_costs_an_event(telemetry, heard, monkeypatch):
    class Board:
        status, pool = "todo", queue.Queue()

        def get_task(self, task_id):
            self.pool.put(self.pool.get())
            return self.status

        def move_task(self, task_id, status):
            self.status = status

    monkeypatch.setattr(lock_check, "PATIENCE", 0.01)
    patch_kanban(Board)
    (board := Board()).move_task(1, "doing")
    board.pool.put("one"), board.pool.put("another")
    board.move_task(1, "review")
    assert story(heard) == ["moved doing>review"]
    assert telemetry.dropped() == {UNREADABLE: 1}
