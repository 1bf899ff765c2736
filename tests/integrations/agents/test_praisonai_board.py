import contextlib
import inspect
import sqlite3
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from praisonai_bot.kanban.sqlite_store import SQLiteKanbanStore

from otelhooks import add_hook, patch_kanban
from otelhooks.integrations.boards import tasks_table
from tests.support.boards import replay, story
from tests.support.memory import Memory
from tests.support.programs import ROOT, packages

PROGRAMS = Path(__file__).with_name("programs")

IDS = st.sampled_from("abcd")
STATUSES = st.sampled_from(
    ["todo", "ready", "ready", "running", "blocked", "done", "archived", "x"]
)
WORKERS = st.sampled_from(["w1", "w2"])
UPDATES = st.fixed_dictionaries({}, optional={"status": STATUSES, "title": st.just("Secret plan")})
BULK = st.fixed_dictionaries(
    {
        "operation": st.sampled_from(["update", "move", "delete"]),
        "task_id": IDS,
        "status": STATUSES,
        "updates": UPDATES,
    }
)
NEW = st.fixed_dictionaries(
    {"id": IDS, "title": st.just("Secret plan"), "status": STATUSES, "max_retries": st.just(2)},
    optional={"idempotency_key": IDS},
)
MUTATIONS = {
    "create_task": (NEW,),
    "update_task": (IDS, UPDATES),
    "delete_task": (IDS,),
    "move_task": (IDS, STATUSES),
    "recompute_ready": (),
    "bulk_update": (st.lists(BULK, max_size=3, unique_by=lambda op: op["task_id"]),),
    "add_comment": (IDS, WORKERS, st.just("Secret note")),
    "add_link": (IDS, IDS),
    "remove_link": (IDS, IDS),
    "claim_task": (IDS, WORKERS),
    "heartbeat": (IDS, WORKERS),
    "release_claim": (IDS, WORKERS),
    "reclaim_stale_claims": (),
    "start_run": (IDS,),
    "close_run": (st.integers(1, 2), st.just("completed")),
    "record_run": (IDS, st.just("failed")),
    "record_failure": (IDS,),
}
CALLS = st.one_of(st.tuples(st.just(name), *args) for name, args in MUTATIONS.items())


@pytest.fixture
def store(tmp_path, monkeypatch, heard):
    monkeypatch.setenv("PRAISONAI_KANBAN_DB", str(tmp_path / "board.db"))
    return SQLiteKanbanStore()


def test_the_random_calls_include_every_method_that_writes():
    public = [name for name, _ in inspect.getmembers(SQLiteKanbanStore, inspect.isfunction)]
    assert {n for n in public if not n.startswith(("_", "get_", "list_"))} == set(MUTATIONS)


@settings(max_examples=40)
@given(st.lists(CALLS, min_size=20, max_size=40))
def test_the_exported_events_rebuild_the_board_after_every_call(calls):
    telemetry = Memory().instrument()
    opening = [
        *(("create_task", {"id": i, "title": "Secret plan"}) for i in "abc"),
        *(("add_link", "a", "b"), ("add_link", "a", "c"), ("move_task", "a", "ready")),
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict("os.environ", PRAISONAI_KANBAN_DB=f"{folder}/board.db"),
        contextlib.closing(sqlite3.connect((store := SQLiteKanbanStore()).db_path)) as file,
    ):
        for method, *args in [*opening, *calls]:
            expired = {"ttl_seconds": -1} if method == "claim_task" and args[1] == "w2" else {}
            with contextlib.suppress(ValueError, sqlite3.IntegrityError):
                getattr(store, method)(*args, **expired)
            events = [(event.name, event.data) for event in telemetry.events()]
            assert replay(events) == dict(file.execute("SELECT id, status FROM tasks"))
    assert b"Secret" not in telemetry.raw()


def test_all_of_this_holds_on_the_release_that_announces_nothing(programs):
    env = {"PYTHONPATH": packages("praisonai-silent")}
    check = "import praisonai_bot.kanban.sqlite_store as s; print(dir(s.SQLiteKanbanStore))"
    assert "_emit_hook" not in programs.python(check, env=env).stdout
    pytest_args = [
        "-q",
        "-p",
        "no:cacheprovider",
        "--rootdir",
        ROOT,
        "-k",
        "not announces_nothing and not own_subscribers",
    ]
    programs.command(sys.executable, "-m", "pytest", __file__, *pytest_args, env=env)


def test_subscribers_hear_a_move_after_its_commit(store):
    seen = []
    add_hook("kanban_task_moved", lambda e: seen.append(store.get_task(e.task_id).status.value))
    store.create_task({"id": "a", "title": "t"})
    store.update_task("a", {"status": "review"})
    assert seen == ["review"]


def test_claims_failures_and_promotions_have_their_moves(store, heard):
    store.create_task({"id": "parent", "title": "t", "status": "ready"})
    store.create_task({"id": "child", "title": "t", "max_retries": 1})
    store.add_link("parent", "child")
    store.move_task("parent", "ready")
    store.claim_task("parent", "w1")
    store.move_task("parent", "done")
    store.record_failure("child")
    assert story(heard) == [
        *("created ready", "created todo", "moved ready>running", "claimed"),
        *("moved running>done", "done", "moved todo>ready"),
        *("moved ready>blocked", "failed", "blocked"),
    ]


def test_racing_workers_give_one_claim(store, heard):
    store.create_task({"id": "a", "title": "t", "status": "ready"})
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(store.claim_task, "a" * 8, "stuvwxyz"))
    assert story(heard) == ["created ready", "moved ready>running", "claimed"]
    assert heard[-1].assignee == "stuvwxyz"[won.index(True)]


def test_a_rule_for_the_same_store_doubles_nothing(store, heard):
    patch = patch_kanban(SQLiteKanbanStore)
    store.create_task({"id": "a", "title": "t"})
    patch.undo()
    assert story(heard) == ["created todo"]


def test_nothing_is_left_in_the_database(store):
    store.create_task({"id": "a", "title": "t"})
    with contextlib.closing(sqlite3.connect(store.db_path)) as file:
        assert "otelhooks" not in "".join(file.iterdump())


def test_what_a_transaction_undoes_is_not_announced(store, heard, telemetry):
    for task in "ab":
        store.create_task({"id": task, "title": "t"})
    heard.clear()
    with store._get_connection() as db:
        db.execute("UPDATE tasks SET status = 'ready' WHERE id = 'a'")
        db.execute("SAVEPOINT inner")
        db.execute("UPDATE tasks SET status = 'done'")
        db.execute("DELETE FROM tasks")
        db.execute("ROLLBACK TO inner")
        with pytest.raises(sqlite3.IntegrityError):
            db.execute("INSERT INTO tasks (id, title) VALUES ('half', 't'), ('a', 'clash')")
        db.execute("UPDATE tasks SET status = 'review' WHERE id = 'a'")
    assert story(heard) == ["moved todo>ready", "moved ready>review"]
    assert telemetry.dropped() == {}


WRITES = [
    *(
        f"UPDATE tasks SET status = '{s}' WHERE id = '{i}'"
        for s in ("todo", "x", "y")
        for i in "ab"
    ),
    *(f"INSERT OR IGNORE INTO tasks (id, title) VALUES ('{i}', 't')" for i in "ab"),
    "DELETE FROM tasks WHERE id = 'a'",
    "UPDATE OR IGNORE tasks SET id = 'b'",
    "UPDATE OR FAIL tasks SET status = 'z', title = nullif(id, 'b')",
    "UPDATE tasks SET status = 'w', title = nullif(id, 'b')",
    *["SAVEPOINT s", "ROLLBACK TO s", "RELEASE s"] * 2,
]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(WRITES), min_size=3, max_size=10))
def test_a_task_has_exactly_its_lasting_changes_announced_or_is_counted(store, heard, writes):
    def statuses():
        return dict(map(tuple, db.execute("SELECT id, status FROM tasks")))

    with store._get_connection() as db:
        db.execute("DELETE FROM tasks")
    store.create_task({"id": "a", "title": "t"})
    heard.clear()
    telemetry, lasting, savepoints = Memory().instrument(), [], []
    with store._get_connection() as db:
        db.execute("BEGIN")
        for sql in writes:
            before = statuses()
            with contextlib.suppress(sqlite3.Error):
                db.execute(sql)
            if sql == "SAVEPOINT s":
                savepoints.append(len(lasting))
            elif sql == "RELEASE s":
                del savepoints[-1:]
            elif sql == "ROLLBACK TO s" and savepoints:
                del lasting[savepoints[-1] :]
            else:
                after = statuses()
                lasting += [(i, before.get(i), after.get(i)) for i in "ab"]
    told = [(event.task_id, event.from_status, event.to_status) for event in heard]
    for task in "ab":
        mine = [each for each in told if each[0] == task]
        true = [each for each in lasting if each[0] == task and each[1] != each[2]]
        assert mine == true or (not mine and telemetry.dropped())


def test_a_transaction_too_big_to_check_is_counted(store, heard, telemetry, monkeypatch):
    monkeypatch.setattr(tasks_table, "MAX_UNCOMMITTED", 2)
    with store._get_connection() as db:
        db.executemany("INSERT INTO tasks (id, title) VALUES (?, 't')", "abcde")
        assert len(tasks_table._logs[id(db)]) == 2 * tasks_table._ENTRY
    store.create_task({"id": "f", "title": "t"})
    assert [event.task_id for event in heard] == ["f"]
    assert telemetry.dropped() == {("delivery", "too_many"): 5}


def test_two_files_are_two_boards(store, heard, tmp_path, monkeypatch):
    tasks_table._databases.cache_clear()
    monkeypatch.setenv("PRAISONAI_KANBAN_DB", str(tmp_path / "other.db"))
    for each in (store, SQLiteKanbanStore()):
        each.create_task({"id": "a", "title": "t"})
    assert [event.board for event in heard] == ["default", "other/default"]


def test_its_own_subscribers_hear_what_they_did_and_the_rest_once(programs, receiver, praisonai):
    source = (PROGRAMS / "praisonai_board_subscriber.py").read_text()
    before = programs.python(source, env=praisonai).stdout.splitlines()
    after = programs.run(source, env={**praisonai, **receiver.env}).stdout.splitlines()
    assert [line for line in after if line in before] == before
    assert [line.partition("|")[0].strip().removeprefix("kanban_task_") for line in after] == [
        *["created a ready", "created b todo"],
        *["moved a running", "claimed a running"],
        *["moved a done", "done a done", "moved b ready", "moved b review"],
        "job_completed completed",
    ]
    calls = receiver.spans("hook __main__.note")
    traces = {(event.name, event.trace_id) for event in receiver.events()}
    assert len(calls) == len(after)
    assert {(span.attributes["otelhooks.event"], span.trace_id) for span in calls} <= traces
    assert len(receiver.events("job_completed")) == 1
