import asyncio
import gc
import sqlite3
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import aiosqlite
import pytest

import otelhooks
from otelhooks import patch_kanban
from otelhooks.patching.kanban.tables.log import Log
from tests.support.boards import story

SCHEMA = "CREATE TABLE tasks (id INTEGER PRIMARY KEY, status NOT NULL, owner, title)"
MODES = [{}, {"isolation_level": None}, {"check_same_thread": False}]
MODES += [{"autocommit": each} for each in (True, False) if sys.version_info >= (3, 12)]


@pytest.fixture
def connect(tmp_path):
    patch_kanban(table="tasks")
    opened = []

    def connect(**options):
        opened.append(sqlite3.connect(tmp_path / "board.db", **options))
        return opened[-1]

    yield connect
    for connection in opened:
        connection.close()


@pytest.fixture
def db(connect):
    db = connect(isolation_level=None)
    db.execute(SCHEMA)
    return db


def add(db, *ids):
    db.executemany("INSERT INTO tasks (id, status) VALUES (?, 'todo')", [[each] for each in ids])


def test_a_huge_commit_is_announced_up_to_a_limit(connect, db, heard, telemetry, monkeypatch):
    monkeypatch.setattr("otelhooks.patching.kanban.tables.log.MAX_UNCOMMITTED", 3)
    with connect() as writer:
        add(writer, 1, 2, 3, 4, 5)
    with writer:
        add(writer, 6)
    assert [event.task_id for event in heard] == [1, 2, 3, 6]
    assert telemetry.dropped() == {("delivery", "too_many"): 2}


def test_ctrl_c_counts_the_changes_that_it_keeps_from_being_announced(connect, db, telemetry):
    @otelhooks.add_hook("kanban_task_created")
    def interrupt(event):
        if event.task_id == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), connect() as writer:
        add(writer, 1, 2, 3, 4)
    with writer:
        add(writer, 5)
    assert [event.data["task_id"] for event in telemetry.events("kanban_")] == [1, 2, 5]
    assert telemetry.dropped() == {("delivery", "interrupted"): 3}


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_only_what_is_committed_is_announced(connect, heard, mode):
    db = connect(**mode)
    db.execute(SCHEMA)
    db.commit()
    for ending in ("ROLLBACK", "COMMIT"):
        if not db.in_transaction:
            db.execute("BEGIN")
        add(db, 1)
        db.execute("SAVEPOINT inner")
        db.execute("UPDATE tasks SET status = 'undone'")
        db.execute("ROLLBACK TO inner")
        with pytest.raises(sqlite3.IntegrityError):
            db.execute("INSERT INTO tasks (id, status) VALUES (2, 'half'), (1, 'clash')")
        db.execute("UPDATE tasks SET status = 'done', owner = 'ann'")
        assert heard == []
        db.execute(ending) if mode.get("autocommit") else getattr(db, ending.lower())()
    assert story(heard) == ["created todo", "moved todo>done", "claimed", "done"]


def test_replacing_upserting_and_renumbering(db, heard):
    add(db, 1)
    db.execute("INSERT OR IGNORE INTO tasks (id, status) VALUES (1, 'ignored')")
    db.execute("REPLACE INTO tasks (id, status) VALUES (1, 'todo')")
    db.execute("REPLACE INTO tasks (id, status) VALUES (1, 'a')")
    db.execute(
        "INSERT INTO tasks (id, status) VALUES (1, '') ON CONFLICT DO UPDATE SET status = 'b'"
    )
    db.execute("UPDATE tasks SET id = 2")
    assert story(heard) == ["created todo", "moved todo>a", "moved a>b", "deleted", "created b"]


def test_a_script_that_makes_the_table_and_cascades(connect, heard):
    db = connect()
    db.executescript("""
        PRAGMA foreign_keys = ON;
        CREATE TABLE boards (id INTEGER PRIMARY KEY);  -- A comment; with a semicolon.
        CREATE TABLE tasks (id, status, board_id REFERENCES boards ON DELETE CASCADE);
        INSERT INTO boards VALUES (7);
        INSERT INTO tasks VALUES (1, 'a;b', 7);
        BEGIN; INSERT INTO tasks VALUES (2, 'undone', 7); ROLLBACK
    """)
    assert (db.isolation_level, db.in_transaction) == ("", False)
    db.executescript("DELETE FROM boards")
    assert (story(heard), heard[1].board) == (["created a;b", "deleted"], "7")


@pytest.mark.parametrize(
    "finish", [list, sqlite3.Cursor.close, None], ids=["read", "closed", "left"]
)
def test_returning_commits_only_when_it_is_over(db, connect, heard, finish):
    add(db, 1, 2, 3)
    heard.clear()
    cursor = db.execute("UPDATE tasks SET status = 'doing' RETURNING id")
    assert (cursor.fetchone(), heard) == ((1,), [])
    if finish:
        cursor.close() if finish is sqlite3.Cursor.close else finish(cursor)
    else:
        del cursor
    assert story(heard) == ["moved todo>doing"] * 3


def test_a_commit_that_fails_announces_nothing_until_one_succeeds(db, connect, heard):
    add(db, 1, 2)
    heard.clear()
    writer = connect(timeout=0)
    writer.execute("DELETE FROM tasks WHERE id = 1")
    with closing(db.execute("SELECT * FROM tasks")), pytest.raises(sqlite3.OperationalError):
        writer.commit()
    assert heard == []
    writer.commit()
    assert story(heard) == ["deleted"]


def test_tapping_in_an_open_transaction_takes_no_lock(connect, heard):
    early, other = connect(isolation_level=None), connect(isolation_level=None, timeout=0)
    early.execute("BEGIN")
    other.execute(SCHEMA)
    early.execute("SAVEPOINT tapped_here")
    other.execute("BEGIN EXCLUSIVE").execute("COMMIT")
    add(early, 1)
    early.commit()
    assert story(heard) == ["created todo"]


@pytest.mark.parametrize("by_another", [False, True])
@pytest.mark.parametrize(
    "migration",
    [
        ["ALTER TABLE tasks DROP COLUMN title"],
        ["ALTER TABLE tasks RENAME status TO state"],
        ["DROP TABLE tasks", SCHEMA],
        ["ALTER TABLE tasks RENAME TO old", SCHEMA, "DELETE FROM old"],
        ["PRAGMA temp_store = memory", "VACUUM"],
    ],
    ids=lambda steps: steps[0],
)
def test_migrations_work_and_the_tap_outlives_them(db, connect, heard, migration, by_another):
    add(db, 1)
    migrator = connect(isolation_level=None) if by_another else db
    for step in migration:
        migrator.execute(step)
    blanks = len(db.execute("SELECT * FROM tasks").description) * ["'new'"]
    db.execute(f"INSERT INTO tasks VALUES (2, {', '.join(blanks[1:])})")
    assert story(heard) == ["created todo", "created new"]


def test_triggers_whose_table_another_connection_dropped_are_in_nobodys_way(db, connect, heard):
    add(db, 1)
    connect(isolation_level=None).execute("DROP TABLE tasks")
    db.executescript("CREATE TABLE new (id, status); ALTER TABLE new RENAME TO tasks")
    add(db, 2)
    assert story(heard) == ["created todo"] * 2


def test_the_program_sees_its_own_counts_rows_and_classes(connect, heard):
    class Mine(sqlite3.Connection):
        def cursor(self):
            return super().cursor(MyCursor)

    class MyCursor(sqlite3.Cursor):
        def execute(self, sql, **named):
            return super().execute(sql, named)

    db = connect(factory=Mine, isolation_level=None)
    db.row_factory, db.text_factory = lambda _, row: row[0], bytes
    db.execute(SCHEMA)
    db.set_authorizer(lambda _, table, *__: sqlite3.SQLITE_DENY * str(table).startswith("otel"))
    add(db, *range(1, 1500))
    cursor = db.cursor().execute("INSERT INTO tasks (status) VALUES (:status)", status="new")
    assert (type(cursor).__name__, cursor.lastrowid, cursor.rowcount) == ("MyCursor", 1500, 1)
    assert (db.total_changes, db.execute("SELECT changes()").fetchone()) == (1500, 1)
    assert db.execute("SELECT name FROM sqlite_master").fetchall() == [b"tasks"]
    assert (isinstance(db, Mine), len(heard), heard[-1].status) == (True, 1500, "new")


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_connection_that_is_let_go_is_not_kept(db, tmp_path, heard):
    left = sqlite3.connect(tmp_path / "board.db")
    add(left, 1)
    left = weakref.ref(left)
    gc.collect()
    assert (left(), heard) == (None, [])


def test_threads_that_share_a_connection(db, connect, heard):
    shared = connect(isolation_level=None, check_same_thread=False, cached_statements=0)

    def work(first):
        for number in range(first, first + 200):
            shared.execute("INSERT INTO tasks (id, status) VALUES (?, 'todo')", [number])

    shared.execute("PRAGMA synchronous = off")
    threads = [threading.Thread(target=partial(work, 200 * n)) for n in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert sorted(event.task_id for event in heard) == list(range(800))


def test_with_aiosqlite_subscribers_can_use_the_connection(db, tmp_path, telemetry):
    async def main():
        async with aiosqlite.connect(tmp_path / "board.db") as connection:

            @otelhooks.add_hook("kanban_task_created")
            async def look(event):
                seen.extend(await connection.execute_fetchall("SELECT status FROM tasks"))

            with otelhooks.operation("step", name="request"):
                await connection.execute("INSERT INTO tasks (status) VALUES ('todo')")
                await connection.commit()
            await otelhooks.drain()

    seen = []
    asyncio.run(main())
    assert seen == [("todo",)]
    assert len({span.trace_id for span in telemetry.spans()}) == 1


@pytest.mark.parametrize(
    ("rule", "lack"),
    [
        ({"id_field": "number"}, "no column for the status: set status_field"),
        ({"id_field": "number", "status_field": "faze"}, "no column 'faze', which status_field"),
        ({}, "no column for the id: set id_field. It has number, phase"),
    ],
)
def test_a_missing_column_is_named(warnings_logged, rule, lack):
    patch_kanban(table="my chores", **rule)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute('CREATE TABLE "my chores" (number, phase)')
        db.execute('INSERT INTO "my chores" VALUES (1, 2)')
    assert [lack in line for line in warnings_logged()] == [True]


def test_named_columns_and_undoing(heard):
    patch = patch_kanban(table="Chores", id_field="rowid", status_field="PHASE", done="2")
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.executescript("CREATE TABLE chores (phase); INSERT INTO chores VALUES (NULL)")
        db.execute("UPDATE chores SET phase = 2")
        patch.undo()
        db.execute("DELETE FROM chores")
    assert story(heard) == ["created none", "moved none>2", "done"]
    with closing(sqlite3.connect(":memory:")) as db:
        assert type(db) is sqlite3.Connection


def test_looking_for_the_table_leaves_no_error_behind(connect):
    db = connect()
    for name in "ab":
        db.executescript(f"CREATE TABLE {name} (x); INSERT INTO {name} VALUES (1); -- Done.")
    with pytest.raises(OverflowError):
        db.execute("INSERT INTO a VALUES (?)", [2**64])


def test_total_changes_from_another_thread_and_after_a_rollback(db):
    db.execute("BEGIN")
    add(db, 1, 2)
    db.rollback()
    add(db, 1)
    with ThreadPoolExecutor() as elsewhere:  # As aiosqlite reads it.
        assert elsewhere.submit(lambda: db.total_changes).result() == 3


def test_what_another_thread_has_not_committed_is_left_alone(db, connect, heard, monkeypatch):
    shared, news = connect(check_same_thread=False), Log.news

    def as_another_thread_begins_to_write(log, connection):
        monkeypatch.setattr(Log, "news", news)
        sqlite3.Cursor(shared).execute("INSERT INTO tasks (id, status) VALUES (2, 'undone')")
        return news(log, connection)

    add(shared, 1)
    monkeypatch.setattr(Log, "news", as_another_thread_begins_to_write)
    shared.commit()
    shared.rollback()
    assert story(heard) == ["created todo"]


def test_a_locked_file_holds_up_only_what_it_would_have(db, connect):
    db.execute("BEGIN EXCLUSIVE")
    connect(timeout=1000).execute("BEGIN")
    with pytest.raises(sqlite3.OperationalError, match="database is locked"):
        add(connect(timeout=0), 1)


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_a_rollback_leaves_the_programs_select_running(db, connect, mode):
    add(db, 1, 2, 3)
    other = connect(**mode)
    for _ in other.execute("SELECT * FROM tasks"):
        other.execute("SAVEPOINT each")
        other.execute("CREATE TABLE IF NOT EXISTS tasks (id)")
        other.execute("ROLLBACK TO each")


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_checkpoints(db, connect, mode):
    add(db, 1)
    db.execute("PRAGMA journal_mode = wal").fetchall()
    assert db.execute("PRAGMA wal_checkpoint").fetchone()[0] == 0
    add(other := connect(**mode), 2)
    other.commit()
    assert [other.execute("PRAGMA wal_checkpoint").fetchone()[0] for _ in "12"] == [0, 0]


def test_rows_that_can_be_gone_through_once_outlive_anothers_migration(db, connect, heard):
    add(db, 1)
    connect().execute("ALTER TABLE tasks DROP COLUMN title")
    db.executemany("INSERT INTO tasks (status) VALUES (?)", iter(["a", "b"]))
    assert story(heard) == ["created todo", "created a", "created b"]


def test_a_commit_that_goes_around_us_is_heard_at_the_close(db, connect, heard):
    add(other := connect(), 1)
    other.isolation_level = None
    other.close()
    assert story(heard) == ["created todo"]


@pytest.mark.parametrize("mode", [m for m in MODES if m in ({}, {"autocommit": False})], ids=str)
def test_we_never_commit_what_went_around_us(db, connect, mode):
    other = connect(**mode)
    sqlite3.Cursor(other).execute("INSERT INTO tasks (status) VALUES ('undone')")
    add(other, 2)
    other.rollback()
    assert db.execute("SELECT * FROM tasks").fetchall() == []
