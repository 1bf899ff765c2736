import asyncio
import contextlib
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
from otelhooks.boards.tables import queries
from otelhooks.boards.tables.log import Log
from otelhooks.boards.tables.tap import Tap
from tests.support.boards import story

GET_OBJECTS = gc.get_objects
SCHEMA = "CREATE TABLE tasks (id INTEGER PRIMARY KEY, status NOT NULL, owner, title)"
MODES = [{}, {"isolation_level": None}, {"check_same_thread": False}]
MODES += [{"autocommit": each} for each in (True, False) if sys.version_info >= (3, 12)]


@pytest.fixture(autouse=True)
def without_other_tests_connections(monkeypatch):
    """One that an earlier test has left open would get a warning."""
    monkeypatch.setattr(gc, "get_objects", list)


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
    monkeypatch.setattr("otelhooks.boards.tables.log.MAX_UNCOMMITTED", 3)
    with connect() as writer:
        add(writer, 1, 2, 3, 4, 5)
    with writer:
        add(writer, 6)
    assert [event.task_id for event in heard] == [1, 2, 3, 6]
    assert telemetry.dropped() == {("delivery", "too_many"): 2}


@pytest.mark.parametrize("verb", ["INSERT", "INSERT OR IGNORE", "INSERT OR ROLLBACK", "REPLACE"])
def test_a_huge_transaction_keeps_a_bounded_log(db, heard, telemetry, monkeypatch, verb):
    monkeypatch.setattr("otelhooks.boards.tables.log.MAX_UNCOMMITTED", 3)
    monkeypatch.setattr("otelhooks.boards.tables.log._MAX_DRAINED", 1)
    db.execute("BEGIN")
    db.executemany(f"{verb} INTO tasks (id, status) VALUES (?, 'todo')", zip(range(50)))
    db.execute("SAVEPOINT inner")
    assert db.execute("DELETE FROM tasks").rowcount == 50
    db.execute("ROLLBACK TO inner")
    assert db.execute(f"SELECT count(*) FROM temp.{queries.PREFIX}0").fetchone()[0] < 10
    db.execute("COMMIT")
    db.executescript("BEGIN; DELETE FROM tasks; ROLLBACK")
    add(db, 50, 51, 52)
    assert [event.task_id for event in heard] == [0, 1, 2, 50, 51, 52]
    assert telemetry.dropped() == {("delivery", "too_many"): 47}
    assert db.total_changes == 153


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


def test_replacing_and_upserting_move_a_task_and_renumbering_makes_a_new_one(db, heard):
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
    assert story(heard) == ["created a;b", "deleted"]
    assert heard[1].board == "7"


@pytest.mark.parametrize(
    "finish", [list, sqlite3.Cursor.close, None], ids=["read", "closed", "left"]
)
def test_returning_commits_only_when_it_is_over(db, connect, heard, finish):
    add(db, 1, 2, 3)
    heard.clear()
    cursor = db.execute("UPDATE tasks SET status = 'doing' RETURNING id")
    assert cursor.fetchone() == (1,)
    assert heard == []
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


def test_looking_in_an_open_transaction_takes_no_lock(connect, heard):
    early, other = connect(isolation_level=None), connect(isolation_level=None, timeout=0)
    early.execute("BEGIN")
    other.execute(SCHEMA)
    early.execute("SAVEPOINT looked_here")
    other.execute("BEGIN EXCLUSIVE").execute("COMMIT")
    early.commit()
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
    assert type(cursor).__name__ == "MyCursor"
    assert cursor.lastrowid == 1500
    assert cursor.rowcount == 1
    assert (db.total_changes, db.execute("SELECT changes()").fetchone()) == (1500, 1)
    assert db.execute("SELECT name FROM sqlite_master").fetchall() == [b"tasks"]
    assert isinstance(db, Mine)
    assert len(heard) == 1500
    assert heard[-1].status == "new"


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_connection_that_is_let_go_is_not_kept(db, tmp_path, heard):
    left = sqlite3.connect(tmp_path / "board.db")
    add(left, 1)
    left = weakref.ref(left)
    gc.collect()
    assert left() is None
    assert heard == []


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


def test_a_rule_may_name_the_columns_and_may_be_undone(heard):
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
    read = []
    for (task_id,) in other.execute("SELECT id FROM tasks"):
        read.append(task_id)
        other.execute("SAVEPOINT each")
        other.execute("CREATE TABLE IF NOT EXISTS tasks (id)")
        other.execute("ROLLBACK TO each")
    assert read == [1, 2, 3]


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_a_checkpoint_is_not_held_up(db, connect, mode):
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


TWO_PARTS = "SELECT id FROM tasks UNION ALL SELECT id FROM boards"
"""It opens a table after its first rows, which SQLite refuses if a trigger was made meanwhile."""
MISSED = {("delivery", "unreadable"): 1}
NO_AUTOCOMMIT = pytest.mark.skipif(sys.version_info < (3, 12), reason="`autocommit` is new in 3.12")


@pytest.fixture
def full(db, heard):
    db.executescript("CREATE TABLE boards (id); INSERT INTO boards VALUES (7)")
    add(db, 1, 2, 3)
    heard.clear()
    return db


@pytest.mark.parametrize("begins", [False, True])
@pytest.mark.parametrize(
    "idle",
    [
        "CREATE TABLE IF NOT EXISTS tasks (id)",
        "CREATE TABLE tasks (id)",
        "ALTER TABLE tasks ADD COLUMN title",
    ],
)
def test_a_migration_with_nothing_to_do_leaves_a_select_running(full, heard, idle, begins):
    rows = full.execute(TWO_PARTS)
    full.execute("BEGIN" if begins else "SELECT 1")
    with contextlib.suppress(sqlite3.OperationalError):
        full.execute(idle)
    full.rollback()
    full.execute("UPDATE tasks SET status = 'doing' WHERE id = 1")
    assert len(rows.fetchall()) == 4
    assert story(heard) == ["moved todo>doing"]


@pytest.mark.parametrize("begin", ["BEGIN", "BEGIN IMMEDIATE"])
def test_a_file_locked_at_begin_costs_neither_a_select_nor_an_event(
    full, connect, heard, monkeypatch, begin
):
    def freeing_it_if_we_wait(connection, table, look_for=queries.look_for):
        if queries.query(connection, "PRAGMA busy_timeout") != [(0,)]:
            full.rollback()
        look_for(connection, table)

    late = connect(isolation_level=None)
    full.execute("BEGIN EXCLUSIVE")
    monkeypatch.setattr(queries, "look_for", freeing_it_if_we_wait)
    late.set_trace_callback(lambda sql: sql == begin and full.rollback())
    late.execute(begin)
    late.execute("SAVEPOINT inner")
    rows = late.execute("SELECT id FROM tasks")
    late.execute("ROLLBACK TO inner")
    assert len(rows.fetchall()) == 3
    add(late, 4)
    late.commit()
    assert story(heard) == ["created todo"]


def answer(db, sql):
    """Its rows, or its error: newer releases of SQLite need the file even for `SELECT 1`."""
    try:
        return db.execute(sql).fetchall()
    except sqlite3.OperationalError as error:
        return str(error)


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize(
    "last",
    ["SAVEPOINT last", "SELECT 1", "SELECT id FROM boards", "CREATE TABLE IF NOT EXISTS more (id)"],
)
@pytest.mark.parametrize(
    "opening",
    [
        ["SAVEPOINT a -- the outermost"],
        ["BEGIN", "SAVEPOINT a;", "PRAGMA foreign_keys = ON", "SELECT 1"],
        ["SAVEPOINT a", "SAVEPOINT b", "ROLLBACK TO b", "RELEASE b"],
        ["SAVEPOINT gone", "RELEASE gone", "SAVEPOINT a", "DELETE FROM tasks"],
    ],
    ids=" ".join,
)
def test_a_transaction_opened_on_a_locked_file_is_heard_and_whole(
    full, connect, heard, monkeypatch, mode, opening, last
):
    def just_before_it_comes_free(connection, call):
        try:
            queries.without_waiting(connection, call)
        finally:
            full.rollback()

    late = connect(timeout=0, **mode)
    full.execute("BEGIN EXCLUSIVE")
    for sql in opening:
        if not (sql == "BEGIN" and late.in_transaction):
            answer(late, sql)
    monkeypatch.setattr(f"{Tap.__module__}.without_waiting", just_before_it_comes_free)
    late.execute(last).fetchall()
    add(late, 4)
    for ended in ("b", "gone"):
        with pytest.raises(sqlite3.OperationalError, match="no such savepoint"):
            late.execute(f"RELEASE {ended}")
    late.execute("ROLLBACK TO a")
    add(late, 5)
    assert not heard
    late.execute("COMMIT")
    assert [event.task_id for event in heard] == [5]
    assert full.execute("SELECT id FROM tasks WHERE id > 3").fetchall() == [(5,)]


def test_a_write_in_the_middle_of_a_savepoint_is_not_committed_by_us(full, connect, heard):
    def as_another_thread_might():
        sqlite3.Cursor(late).execute("SAVEPOINT a")
        full.rollback()
        add(late, 4)

    late = connect(isolation_level=None)
    full.execute("BEGIN EXCLUSIVE")
    late.otelhooks_taps.run(late, "SAVEPOINT a", as_another_thread_might)
    late.execute("SELECT id FROM tasks").fetchall()
    late.rollback()
    assert full.execute("SELECT id FROM tasks WHERE id = 4").fetchall() == []
    assert heard == []


@pytest.mark.parametrize("sql", ["WITH one AS (SELECT 1) SELECT 2", "SELECT id FROM boards", "END"])
def test_a_locked_file_refuses_only_what_it_would_without_us(full, connect, tmp_path, sql):
    full.execute("BEGIN EXCLUSIVE")
    with closing(sqlite3.Connection(tmp_path / "board.db", timeout=0)) as plain:
        assert answer(connect(timeout=0), sql) == answer(plain, sql)


@pytest.mark.parametrize("during", ["BEGIN", "SELECT 1 FROM boards UNION ALL SELECT 1 FROM more"])
def test_a_table_that_appears_too_late_costs_a_counted_event(connect, heard, telemetry, during):
    early, other = connect(isolation_level=None), connect(isolation_level=None)
    other.execute("PRAGMA journal_mode = wal").fetchall()
    other.executescript("CREATE TABLE boards AS VALUES (1), (2), (3); CREATE TABLE more (id)")
    rows = early.execute(during)
    (other if during == "BEGIN" else early).execute(SCHEMA)
    add(early, 1)
    if during == "BEGIN":
        rows = early.execute("SAVEPOINT inner").execute("SELECT 1 FROM boards")
        early.execute("ROLLBACK TO inner")
    assert len(rows.fetchall()) == 3
    early.commit()
    add(early, 2)
    assert [event.task_id for event in heard] == [2]
    assert telemetry.dropped() == MISSED


@pytest.mark.parametrize("create", [SCHEMA, SCHEMA.replace("TABLE", "TABLE IF NOT EXISTS")])
def test_a_table_made_and_filled_in_one_transaction(connect, heard, create):
    db = connect()
    db.executescript(f"BEGIN; {create}; INSERT INTO tasks (status) VALUES ('new'); COMMIT")
    assert story(heard) == ["created new"]


@NO_AUTOCOMMIT
@pytest.mark.parametrize("first", ["PRAGMA user_version", "CREATE TABLE IF NOT EXISTS tasks (id)"])
def test_without_autocommit_the_first_transaction_is_heard_and_whole(full, connect, heard, first):
    other = connect(autocommit=False)
    other.execute(first).fetchall()
    rows = other.execute("SAVEPOINT inner").execute("SELECT id FROM tasks")
    other.execute("ROLLBACK TO inner")
    add(other, 4)
    other.commit()
    assert len(rows.fetchall()) >= 3
    assert story(heard) == ["created todo"]


def test_pragmas_work_inside_a_transaction(full, heard):
    full.execute("PRAGMA journal_mode = wal").fetchall()
    full.executescript("SELECT * FROM tasks; BEGIN; PRAGMA cache_size = 10; PRAGMA wal_checkpoint")
    add(full, 4)
    full.execute("PRAGMA temp_store = memory")
    full.commit()
    assert full.execute("PRAGMA temp_store").fetchone() == (2,)
    add(full, 5)
    assert story(heard) == ["created todo"] * 2


def test_temp_store_still_fails_for_the_programs_own_temporary_table(full):
    full.executescript("CREATE TEMP TABLE mine (id); BEGIN")
    with pytest.raises(sqlite3.OperationalError, match="temporary storage"):
        full.execute("PRAGMA temp_store = memory")


def test_total_changes_in_sql_leaves_out_our_log(db):
    add(db, 1, 2)
    assert db.execute("SELECT total_changes()").fetchone() == (2,)


@pytest.mark.parametrize(
    "set_aside",
    [
        "ALTER TABLE tasks RENAME TO old",
        "CREATE TABLE old AS SELECT * FROM tasks; DROP TABLE tasks",
    ],
)
def test_a_migrations_copy_is_not_announced(full, heard, warnings_logged, set_aside):
    copy = "INSERT INTO tasks SELECT * FROM old"
    full.executescript(f"BEGIN; {set_aside}; {SCHEMA}; {copy}; DROP TABLE old")
    add(full, 4)
    full.commit()
    assert [event.task_id for event in heard] == [4]
    assert "dropped, renamed or made from a query" in warnings_logged()[0]


@pytest.mark.parametrize(
    ("script", "why"),
    [
        (f"{SCHEMA}; DROP TABLE IF EXISTS main.'tasks'", "dropped"),
        ("CREATE TABLE tasks AS SELECT 1 id, 'todo' status", "made from a query"),
        (
            "CREATE TABLE tasks (id UNIQUE, status UNIQUE); REPLACE INTO tasks VALUES (1, 'a')",
            "REPLACE",
        ),
        (
            "CREATE TABLE tasks (id, status UNIQUE ON CONFLICT REPLACE);"
            "INSERT INTO tasks VALUES (1, 'a')",
            "REPLACE",
        ),
        (f"{SCHEMA}; UPDATE OR REPLACE tasks SET id = 1", "REPLACE"),
        ("CREATE TABLE tasks (id UNIQUE, status); REPLACE INTO tasks VALUES (1, 'a')", None),
        (f"DROP TABLE IF EXISTS tasks; {SCHEMA}; CREATE TABLE tasks_2 AS SELECT 1", None),
    ],
)
def test_what_no_trigger_sees_is_warned_of(connect, warnings_logged, script, why):
    connect().executescript(script)
    assert [why in line for line in warnings_logged()] == ([True] if why else [])


@pytest.mark.parametrize("then", ["close", "cursor"])
def test_writes_that_bypass_a_new_connection_are_counted(db, connect, telemetry, then):
    with connect() as other:
        sqlite3.Cursor(other).execute("INSERT INTO tasks (status) VALUES ('todo')")
    other.close() if then == "close" else other.cursor().execute("SELECT 1")
    assert telemetry.dropped() == MISSED


def test_connections_that_cannot_be_tapped_are_warned_of(warnings_logged, monkeypatch):
    monkeypatch.setattr(gc, "get_objects", GET_OBJECTS)
    with closing(sqlite3.connect(":memory:")):
        patch_kanban(table="tasks")
    sqlite3.connect(":memory:", factory=lambda *a, **k: sqlite3.Connection(*a, **k)).close()
    early, made_by_a_function = warnings_logged()
    assert "before the patch" in early
    assert "factory" in made_by_a_function


def boards_of(heard, *databases):
    """Add a task through a new connection to each. All stay open, as one in memory must."""
    with contextlib.ExitStack() as stack:
        for database in databases:
            db = stack.enter_context(closing(sqlite3.connect(database, uri=True)))
            db.execute(SCHEMA.replace("TABLE", "TABLE IF NOT EXISTS"))
            db.executescript("INSERT INTO tasks (status) VALUES ('todo')")
    return [event.board for event in heard]


def test_two_files_are_two_boards_and_no_folder_is_named(connect, heard, tmp_path):
    (tmp_path / "private").mkdir()
    files = [tmp_path / name for name in ("eu.db", "us.db", "private/us.db", "us.db", "eu.db")]
    assert boards_of(heard, *files) == ["default", "us", "us-3", "us", "default"]


def test_one_file_is_one_board_however_it_is_spelt(connect, heard, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    (tmp_path / "link.db").symlink_to("a.db")
    spellings = ["a.db", tmp_path / "a.db", b"folder/../a.db", "link.db", "file:%61.db?mode=rw"]
    assert boards_of(heard, *spellings) == ["default"] * 5


def test_a_database_that_is_only_read_does_not_take_the_plain_name(db, heard, tmp_path):
    db.execute("SELECT * FROM tasks").fetchall()
    assert boards_of(heard, tmp_path / "other.db") == ["default"]


def test_each_database_in_memory_is_a_board(connect, heard):
    shared = ["file:a?mode=memory&cache=shared", "file:a?cache=shared&mode=memory"]
    assert boards_of(heard, ":memory:", ":memory:", "", *shared, *["file:/b?vfs=memdb"] * 2) == [
        *["default", "memory-2", "memory-3"],
        *["a", "a", "b", "b"],
    ]


@pytest.mark.parametrize("begins", [False, True])
@pytest.mark.parametrize(
    "alter",
    [
        "ALTER TABLE more RENAME TO less",
        "ALTER TABLE more DROP COLUMN title",
        "ALTER TABLE tasks DROP COLUMN missing",
        "ALTER TABLE tasks DROP COLUMN note",
        "ALTER TABLE tasks RENAME title TO heading",
    ],
)
def test_an_alter_leaves_a_select_running(full, heard, alter, begins):
    full.executescript("CREATE TABLE more (id, title); ALTER TABLE tasks ADD COLUMN note")
    rows = full.execute(TWO_PARTS)
    full.execute("BEGIN" if begins else "SELECT 1")
    answer(full, alter)
    full.execute("UPDATE tasks SET status = 'doing' WHERE id = 1")
    full.commit()
    assert len(rows.fetchall()) == 4
    assert story(heard) == ["moved todo>doing"]


@pytest.mark.parametrize("begins", [False, True])
def test_a_table_renamed_during_a_select_is_no_longer_the_board(full, heard, telemetry, begins):
    rows = full.execute(TWO_PARTS)
    full.execute("BEGIN" if begins else "SELECT 1")
    full.execute("ALTER TABLE tasks RENAME TO old")
    full.execute("DELETE FROM old WHERE id = 1")
    assert len(rows.fetchall()) == 4
    full.execute(SCHEMA)
    full.execute("DELETE FROM old")
    full.commit()
    add(full, 4)
    assert story(heard) == ["created todo"]
    assert telemetry.dropped() == MISSED


@pytest.mark.parametrize("is_reading", [False, True])
def test_a_table_renamed_in_the_legacy_way_can_be_written_to(full, heard, is_reading):
    full.execute("PRAGMA legacy_alter_table = ON")
    with closing(full.execute(TWO_PARTS if is_reading else "SELECT 1 WHERE 0")):
        full.execute("ALTER TABLE tasks RENAME TO old")
    full.execute("INSERT INTO old (status) VALUES ('todo')")
    assert heard == []


def test_a_logged_column_can_be_dropped_inside_a_transaction(full, heard):
    full.executescript("BEGIN; UPDATE tasks SET owner = 'ann', title = 't' WHERE id = 1")
    full.execute("ALTER TABLE tasks DROP COLUMN owner")
    add(full, 4)
    full.commit()
    assert full.execute("SELECT * FROM tasks WHERE id = 1").fetchall() == [(1, "todo", "t")]
    assert story(heard) == ["claimed", "created todo"]


def test_dropping_a_logged_column_during_a_select_is_warned_of(full, warnings_logged):
    with closing(full.execute(TWO_PARTS)):
        full.execute("ALTER TABLE tasks DROP COLUMN title")
    assert ["may abort an open SELECT" in line for line in warnings_logged()] == [True]


@pytest.mark.parametrize(
    ("is_in_main_too", "write"),
    [
        (False, "UPDATE tasks SET status = 'done'"),
        (True, "UPDATE OR IGNORE other.tasks SET status = 'done'"),
        (True, 'INSERT INTO "other" . [Tasks] SELECT * FROM main.tasks'),
        (True, "WITH one AS (SELECT 1) DELETE FROM other.tasks"),
    ],
)
def test_a_write_to_an_attached_table_is_counted(
    connect, telemetry, warnings_logged, is_in_main_too, write
):
    db = connect(isolation_level=None)
    db.executescript(f"ATTACH ':memory:' AS other; {SCHEMA.replace('tasks', 'other.tasks')}")
    if is_in_main_too:
        db.executescript(f"{SCHEMA}; INSERT INTO tasks SELECT * FROM other.tasks")
    db.execute("CREATE TABLE copy (id)").execute("INSERT INTO copy SELECT id FROM other.tasks")
    db.execute(write)
    assert telemetry.dropped() == MISSED
    assert "attached" in warnings_logged()[0]


def test_an_assignee_column_that_another_connection_adds_costs_one_claim(connect, heard, telemetry):
    db = connect(isolation_level=None)
    db.executescript("CREATE TABLE tasks (id, status); INSERT INTO tasks VALUES (1, 'owner')")
    add(db, 2)
    connect().execute("ALTER TABLE tasks ADD COLUMN owner")
    for task in (1, 2):
        db.execute("UPDATE tasks SET owner = 'ann' WHERE id = ?", [task])
    assert story(heard)[2:] == ["claimed"]
    assert heard[-1].task_id == 2
    assert telemetry.dropped() == MISSED


def test_the_tap_outlives_deserialize(full, heard):
    full.deserialize(full.serialize())
    add(full, 4)
    assert story(heard) == ["created todo"]


def test_a_transaction_that_a_pragma_opens_on_a_locked_file_is_counted(full, connect, telemetry):
    late = connect(isolation_level=None)
    full.execute("BEGIN EXCLUSIVE")
    late.execute("BEGIN")
    late.set_trace_callback(lambda sql: sql == "PRAGMA user_version" and full.rollback())
    late.execute("PRAGMA user_version").fetchall()
    add(late, 4)
    late.commit()
    assert telemetry.dropped() == MISSED
