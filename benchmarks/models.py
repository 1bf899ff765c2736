"""What watching a model or a table adds. It needs the "boards" environment, and runs PostgreSQL."""

import itertools
import multiprocessing
import os
import sqlite3
import sys
import tempfile
import time
import tracemalloc
from contextlib import suppress
from functools import partial
from importlib import import_module

import otelhooks
from benchmarks.timing import best, per_call, show
from tests.support.postgres import postgres_server

sys.path.append("tests/integrations/boards/programs")


def django_work(board):
    class Order(board.models.Model):
        status = board.models.CharField(max_length=20)

        class Meta:
            app_label = "shop"

    def saver(model):
        row, statuses = model.objects.create(), itertools.cycle(["ready", "review"])

        def save():
            row.status = next(statuses)
            row.save()

        return save

    def fill(count):
        tasks.bulk_create(board.Task() for _ in range(count - tasks.count()))

    tasks = board.Task.objects
    board.create(board.Task, Order)
    return saver(board.Task), saver(Order), fill, lambda status: tasks.update(status=status)


def sqlalchemy_work(board):
    sa = board.sa

    class Order(board.Base):
        __tablename__ = "orders"
        id = sa.Column(sa.Integer, primary_key=True)
        status = sa.Column(sa.Text)

    def saver(model):
        session.add(row := model())
        statuses = itertools.cycle(["ready", "review"])

        def save():
            row.status = next(statuses)
            session.commit()

        return save

    def run(*statement):
        session.execute(*statement)
        session.commit()

    def fill(count):
        missing = count - session.query(board.Task).count()
        run(sa.insert(board.Task), [{"status": "todo"}] * missing)

    session = board.Session(board.new_engine())
    board.Base.metadata.create_all(session.bind)
    update = sa.update(board.Task)
    return saver(board.Task), saver(Order), fill, lambda status: run(update.values(status=status))


def serve(pipe, orm, url, is_patched):
    """In a process of its own, so that the peer has none of our seams."""
    os.environ["DATABASE"] = url
    board = import_module(f"{orm.lower()}_board")
    heard = itertools.count()
    if is_patched:
        otelhooks.patch_kanban(board.Task)
        otelhooks.add_hook("kanban_task_moved", lambda _: next(heard) and None)
    save, save_other, fill, update = {"Django": django_work, "SQLAlchemy": sqlalchemy_work}[orm](
        board
    )

    def update_all(count):
        fill(count)
        first, seconds = next(heard), per_call(partial(update, f"a{count}"), 1)
        assert next(heard) == first + count + 1
        tracemalloc.start()
        update(f"b{count}")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return seconds, peak

    work = {
        "save": partial(per_call, save),
        "other": partial(per_call, save_other),
        "all": update_all,
    }
    with suppress(EOFError):
        while True:
            name, count = pipe.recv()
            pipe.send(work[name](count))


def start(*how):
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(
        target=serve, args=(theirs, *how), daemon=True
    ).start()
    return lambda *work: ours.send(work) or ours.recv()


def model(orm, where, new_url, must=None):
    ours, peer = start(orm, new_url(), True), start(orm, new_url(), False)
    for work, title, limit in (
        ("save", "A move", must),
        ("other", "  another model", must and 1.02),
    ):
        found = best(partial(ours, work, 20), partial(peer, work, 20), rounds=150)
        show(f"{title}, {orm} on {where}", found[0], "unpatched", found[1], limit)
    if must:
        (small, small_peak), (large, large_peak) = ours("all", 10_000), ours("all", 100_000)
        show("  update() of 100,000 rows", large, "10,000", small, 12)
        print(
            f"{'  its memory':52}{large_peak / 1e6:8.1f} MB  {large_peak / small_peak:5.2f}x 10,000"
        )


def table(folder):
    def opener(name):
        def connect():
            db = connect_to(f"{folder}/{name}.db", isolation_level=None)
            db.execute("SELECT * FROM tasks").fetchall()
            return db

        connect_to = sqlite3.connect
        connect_to(f"{folder}/{name}.db").executescript(
            "CREATE TABLE tasks (id INTEGER PRIMARY KEY, status); INSERT INTO tasks VALUES (1, 0)"
        )
        return connect

    plain = opener("plain")
    otelhooks.patch_kanban(table="tasks")
    otelhooks.add_hook("kanban_task_moved", id, observe=True)
    tapped = opener("tapped")
    moves = (
        partial(each().execute, "UPDATE tasks SET status = 1 - status") for each in (tapped, plain)
    )
    openings = (lambda each=each: each().close() for each in (tapped, plain))
    for title, pair in (
        ("A move in a SQLite table", moves),
        ("  a connection and its first query", openings),
    ):
        found = best(*(partial(per_call, work, 20) for work in pair))
        show(title, found[0], "unpatched", found[1])


def main():
    with tempfile.TemporaryDirectory() as folder, postgres_server() as new_database:
        for orm in ("Django", "SQLAlchemy"):
            model(orm, "a SQLite file", lambda: f"sqlite:///{folder}/{time.time_ns()}.db", must=2)
            model(orm, "SQLite in memory", lambda: "sqlite:///:memory:")
            model(orm, "PostgreSQL", new_database)
        table(folder)


if __name__ == "__main__":
    main()
