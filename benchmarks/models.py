"""What watching a model or a table adds. It needs the "boards" environment, and runs PostgreSQL."""

import gc
import itertools
import multiprocessing
import os
import sqlite3
import sys
import tempfile
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from types import FunctionType

import psycopg

import otelhooks
from benchmarks.timing import best, per_call, show
from tests.support.postgres import OLDER, postgres_server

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


def seams():
    """Each method of an ORM that we have replaced."""
    members = (
        (cls, name, member)
        for cls in gc.get_objects()
        if issubclass(type(cls), type)
        for name, member in vars(cls).items()
        if type(member) is FunctionType and hasattr(member, "__wrapped__")
    )
    ours = os.path.dirname(otelhooks.__file__)
    return [each for each in members if each[2].__code__.co_filename.startswith(ours)]


def statement_log():
    """A list that fills with the statements that the server says it has run for this process."""
    logged = []
    for driver in filter(psycopg.Connection.__instancecheck__, gc.get_objects()):
        driver.add_notice_handler(lambda notice: logged.append(notice.message_primary))
        driver.execute("SET log_statement = 'all'; SET client_min_messages = log")
    return logged


def model(orm, where, url, must=None):
    """The peer is the same work on the same row, with the ORM's own methods put back."""
    os.environ["DATABASE"] = url
    board, heard = import_module(f"{orm.lower()}_board"), itertools.count()
    otelhooks.patch_kanban(board.Task)
    otelhooks.add_hook("kanban_task_moved", lambda _: next(heard) and None)
    save, save_other, fill, update = (django_work if orm == "Django" else sqlalchemy_work)(board)
    ours = seams()

    def timed(work, is_patched):
        for cls, name, seam in ours:
            setattr(cls, name, seam if is_patched else seam.__wrapped__)
        per_call(work, 10)  # Whichever comes first in a round would otherwise find cold caches.
        first, seconds = next(heard), per_call(work, 20)
        assert next(heard) - first - 1 == (20 if is_patched and work is save else 0)
        return seconds

    def update_once(count):
        first = next(heard)
        seconds = per_call(partial(update, f"a{first}"), 1)
        assert next(heard) - first - 1 == count
        return seconds

    def update_all(count):
        fill(count)
        (seconds,) = best(partial(update_once, count), rounds=5)
        tracemalloc.start()
        update(f"b{count}")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return seconds, peak

    is_a_file = where == "a SQLite file"
    other = (save_other, "  another model", 1.02 if is_a_file else None)
    for work, title, limit in (save, f"A move, {orm} on {where}", must), other:
        plain, patched = best(partial(timed, work, False), partial(timed, work, True), rounds=200)
        show(title, patched, "unpatched", plain, limit)
    timed(save, True)  # The rest needs the patch, whichever side went last.
    if url.startswith("postgresql"):
        logged, counts = statement_log(), []
        save()  # It ends the transaction in which the log was switched on.
        for is_patched in (False, True):
            logged.clear()
            timed(save, is_patched)
            counts.append(len(logged))
        verdict = "within" if counts[1] == counts[0] else "OVER"
        print(f"{'  statements that we add':52}{counts[1] - counts[0]:8}  {verdict} 0")
    if is_a_file:
        (small, small_peak), (large, peak) = update_all(10_000), update_all(100_000)
        show("  update() of 100,000 rows", large, "10,000", small, 12)
        print(f"{'  its memory':52}{peak / 1e6:8.1f} MB  {peak / small_peak:5.2f}x 10,000")


def in_a_new_process(*how):
    """A process can set Django up only once."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(model, *how).result()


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
    with (
        tempfile.TemporaryDirectory() as folder,
        postgres_server() as new_database,
        postgres_server(OLDER) as new_older_database,
    ):
        for orm, on_a_file in ("Django", 1.19), ("SQLAlchemy", 1.28):
            in_a_new_process(orm, "a SQLite file", f"sqlite:///{folder}/{orm}.db", on_a_file)
            in_a_new_process(orm, "SQLite in memory", "sqlite:///:memory:")
            in_a_new_process(orm, "PostgreSQL 18", new_database(), 1.4)
            in_a_new_process(orm, f"PostgreSQL {OLDER}", new_older_database())
        table(folder)


if __name__ == "__main__":
    main()
