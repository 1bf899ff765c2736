"""Sends a signal at each line of ours in a commit, and checks the events against the board.

The arguments are the way of committing, and what the handler does.
"""

import itertools
import os
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from urllib.parse import urlsplit

from opentelemetry import trace

from otelhooks import add_hook, fire_hook, patch_kanban
from tests.support.interrupting import Drops, at_each_line, raise_alarm
from tests.support.memory import Memory

URL = urlsplit(os.environ["DATABASE"])
NAME = URL.path[1:]
TASKS = (1, 2, 3)
# An event's own way has its own test.
FOLDERS = ("boards", "integrations", "patching", "kit", "core/faults.py")


class Django:
    def __init__(self, block="autocommit"):
        import django
        from django.conf import settings

        database = {"NAME": NAME, "HOST": URL.hostname, "PORT": URL.port, "USER": URL.username}
        database["ENGINE"] = f"django.db.backends.{'postgresql' if URL.hostname else 'sqlite3'}"
        database["OPTIONS"] = {} if URL.hostname else {"init_command": "PRAGMA synchronous = OFF"}
        settings.configure(DATABASES={"default": database})
        django.setup()
        from django.db import connection, models, transaction

        class Task(models.Model):
            status = models.TextField()

            class Meta:
                app_label = "board"

        with connection.schema_editor() as editor:
            editor.create_model(Task)
        Task.objects.bulk_create(Task(key, "new") for key in TASKS)
        self.model, self.connection, self.atomic = Task, connection, transaction.atomic
        self.block = transaction.atomic if block == "atomic" else nullcontext
        self.watch = partial(patch_kanban, Task)

    def move(self, key, status):
        with self.block():
            self.model(key, status).save()

    def move_in_a_handler(self, key, status):
        with self.atomic():
            self.model(key, status).save()

    def statuses(self):
        return dict(self.model.objects.values_list("id", "status"))

    def recover(self):
        """Interrupted in its commit, `atomic` may leave its transaction open, as without us."""
        if self.block is not nullcontext and not self.connection.autocommit:
            self.connection.close()
        dbapi = self.connection.connection
        assert not (
            dbapi and (dbapi.info.transaction_status if URL.hostname else dbapi.in_transaction)
        )


class SQLAlchemy:
    def __init__(self):
        import sqlalchemy as sa
        from sqlalchemy import orm

        class Base(orm.DeclarativeBase):
            pass

        class Task(Base):
            __tablename__ = "tasks"
            id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
            status: orm.Mapped[str]

        engine = sa.create_engine(os.environ["DATABASE"].replace("sql:", "sql+psycopg:"))
        if not URL.hostname:
            sa.event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = OFF"))
        Base.metadata.create_all(engine)
        self.model, self.session = Task, orm.sessionmaker(engine)
        with self.session.begin() as session:
            session.add_all(Task(id=key, status="new") for key in TASKS)
        self.watch = partial(patch_kanban, Task)

    def move(self, key, status):
        with self.session() as session:
            session.get(self.model, key).status = status
            session.commit()

    def statuses(self):
        with self.session() as session:
            return dict(session.query(self.model.id, self.model.status).all())

    def recover(self):
        pass


class Table:
    def __init__(self, block="commit"):
        self.block = block
        self.connect()
        self.db.execute("CREATE TABLE tasks (id INTEGER PRIMARY KEY, status)")
        self.db.executemany("INSERT INTO tasks VALUES (?, 'new')", zip(TASKS))
        self.db.commit()

    def connect(self):
        self.db = sqlite3.connect(NAME, check_same_thread=False)
        sqlite3.Cursor(self.db).execute("PRAGMA synchronous = OFF")

    def watch(self):
        patch = patch_kanban(table="tasks")
        self.db.close()
        self.connect()
        return patch

    def move(self, key, status):
        with self.db if self.block == "with" else nullcontext():
            self.db.execute("UPDATE tasks SET status = ? WHERE id = ?", (status, key))
        if self.block == "commit":
            self.db.commit()

    move_in_a_handler = move

    def statuses(self):
        return dict(self.db.execute("SELECT id, status FROM tasks"))

    def recover(self):
        self.db.rollback()
        assert self.db.text_factory is str
        assert self.db.execute("PRAGMA busy_timeout").fetchone() == (5000,)


class Store:
    def __init__(self, turns="shared"):
        self.tasks, self.lock = dict.fromkeys(TASKS, "new"), threading.Lock()
        self.watch = partial(patch_kanban, Store, exclusive=turns == "exclusive", move="put")

    def get_task(self, task_id):
        with self.lock:
            return {"id": task_id, "status": self.tasks[task_id]}

    def put(self, task_id, status):
        with self.lock:
            self.tasks[task_id] = status

    def statuses(self):
        return dict(self.tasks)

    def recover(self):
        assert not self.lock.locked()


Store.move = Store.move_in_a_handler = lambda self, key, status: self.put(key, status)

kind, *options = sys.argv[1].split()
is_first_write = "first" in options
board = globals()[kind](*(option for option in options if option != "first"))
telemetry, patch = Memory().instrument(slow_ms=60_000), board.watch()
heard, signalled, written = [], [], []
add_hook("kanban_task_moved", lambda e: heard.append((e.task_id, e.from_status, e.to_status)))
add_hook("app.signalled", signalled.append)
statuses, other_thread = map("s{}".format, itertools.count()), ThreadPoolExecutor(1)


def move(key, how=board.move):
    written.append((key, status := next(statuses)))
    how(key, status)


def committed(before, after):
    """The moves that lead from one to the other, if no write was rolled back on the way."""
    for key in TASKS:
        passed = [s for k, s in written if k == key and s != after[key] != before[key]]
        way = [before[key], *passed, after[key]]
        yield from ((key, old, new) for old, new in itertools.pairwise(way) if old != new)


HANDLERS = {
    "raises": raise_alarm,
    "fires": lambda *_: fire_hook("app.signalled"),
    "writes": lambda *_: move(2, board.move_in_a_handler),
    "overwrites": lambda *_: move(1, board.move_in_a_handler),
}
does, drops, lines = sys.argv[2], Drops(), 0
move(1)
before = board.statuses()
heard.clear(), written.clear()
for line, alarm in at_each_line(partial(move, 1), HANDLERS[does], does == "fires", FOLDERS):
    lines += 1
    assert (alarm is not None) == (does == "raises"), line
    del alarm
    board.recover()
    assert trace.get_current_span() is trace.INVALID_SPAN, line
    happened = sorted(committed(before, middle := board.statuses()))
    move(3)
    between = written[-1][1]
    other_thread.submit(move, 3).result()
    *told, one, other = heard
    assert [one, other] == [(3, middle[3], between), (3, between, written[-1][1])], line
    if sorted(told) != happened:
        assert does in ("raises", "overwrites"), (line, told, happened)
        assert sorted(told) == [each for each in happened if each in told], (line, told, happened)
        assert drops, (line, told, happened)
    before = board.statuses()
    if is_first_write:
        patch.undo()
        patch = board.watch()
    heard.clear(), written.clear(), drops.clear()
assert len(signalled) == (lines if does == "fires" else 0)
assert does in ("raises", "overwrites") or not telemetry.dropped()
print(lines)
