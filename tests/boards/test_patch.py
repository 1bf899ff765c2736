import asyncio
import contextlib
import enum
import inspect
import itertools
import sqlite3
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otelhooks import HookRegistry, add_hook, patch_kanban
from tests.support.boards import pairs, replay, story


class Store:
    """Dicts, handed out live. It normalises statuses and refuses some."""

    def __init__(self):
        self.tasks = {}
        self._ids = itertools.count(1)
        self._lock = threading.Lock()

    def create_task(self, title, idempotency_key=None):
        for task in self.list_tasks():
            if idempotency_key and task["key"] == idempotency_key:
                return task
        task = {"id": next(self._ids), "title": title, "status": "todo", "key": idempotency_key}
        return self.tasks.setdefault(task["id"], task)

    def get_task(self, task_id):
        return self.tasks[task_id]

    def list_tasks(self, status=None):
        return [t for t in list(self.tasks.values()) if status in (None, t["status"])]

    def update_task(self, task_id, **changes):
        self.tasks[task_id].update(changes)

    def move_task(self, task_id, status):
        if status == "nowhere":
            raise ValueError("no such column")
        self.update_task(task_id, status=status.lower())

    def claim_task(self, task_id, worker):
        with self._lock:
            if self.tasks[task_id]["status"] != "todo":
                return False
            self.tasks[task_id].update(status="doing", assignee=worker)
            return True

    def claim_next(self, worker):
        return next((t for t in self.list_tasks("todo") if self.claim_task(t["id"], worker)), None)

    def archive_all(self, status):
        for task in self.list_tasks(status):
            task["status"] = "archived"

    def delete_task(self, task_id):
        return self.tasks.pop(task_id, None) is not None


@pytest.fixture
def store():
    assert patch_kanban(Store).status == "applied"
    return Store()


def test_a_tasks_life_is_announced_once_with_true_statuses(store, heard):
    task_id = store.create_task("Write")["id"]
    store.claim_task(task_id, worker="ann")
    store.move_task(status="DONE", task_id=task_id)
    store.delete_task(task_id)
    assert story(heard) == [
        *("created todo", "moved todo>doing", "claimed", "moved doing>done", "done", "deleted")
    ]
    assert (heard[2].assignee, heard[2].task_id) == ("ann", task_id)


def test_refusals_no_ops_and_replays_announce_nothing(store, heard):
    store.create_task("Write", idempotency_key="k")
    store.claim_task(1, "ann")
    heard.clear()
    store.create_task("Write", idempotency_key="k")
    store.claim_task(1, "bob")
    store.move_task(1, "doing")
    store.update_task(1, title="Rewrite")
    store.delete_task(99)
    with pytest.raises(ValueError, match="no such column"):
        store.move_task(1, "nowhere")
    assert heard == []


OPERATIONS = st.lists(
    st.one_of(
        st.tuples(st.just("create_task"), st.just("t"), st.sampled_from([None, "a", "b"])),
        st.tuples(
            st.just("move_task"), st.integers(1, 4), st.sampled_from(["Todo", "done", "nowhere"])
        ),
        st.tuples(st.just("claim_task"), st.integers(1, 4), st.just("ann")),
        st.tuples(st.just("claim_next"), st.just("bob")),
        st.tuples(st.just("archive_all"), st.sampled_from(["done", "doing"])),
        st.tuples(st.just("delete_task"), st.integers(1, 4)),
    ),
    max_size=30,
)


@given(OPERATIONS)
def test_after_every_call_the_events_rebuild_the_board(operations):
    registry, heard, store = HookRegistry(), [], Store()
    add_hook("*", heard.append, registry=registry)
    patch = patch_kanban(Store, registry=registry)
    try:
        for method, *args in operations:
            with contextlib.suppress(KeyError, ValueError):
                getattr(store, method)(*args)
            assert replay(pairs(heard)) == {i: t["status"] for i, t in store.tasks.items()}
    finally:
        patch.undo()


@pytest.mark.parametrize("answers", [True, False], ids=["says who won", "says nothing"])
def test_eight_threads_racing_for_a_claim_give_one_event(answers, heard):
    everyone = threading.Barrier(8)

    class Racy(Store):
        def claim_task(self, task_id, worker):
            everyone.wait()  # All have read "todo" by now,
            won = Store.claim_task(self, task_id, worker)
            everyone.wait()  # and all will read "doing".
            return won if answers else None

    patch_kanban(Racy)
    store = Racy()
    store.create_task("Write")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(store.claim_task, [1] * 8, "abcdefgh"))
    assert story(heard) == ["created todo", "moved todo>doing", "claimed"]
    assert heard[-1].assignee == store.tasks[1]["assignee"]


@pytest.mark.parametrize("exclusive", [False, True])
def test_under_racing_writers_the_events_still_rebuild_the_board(exclusive, heard):
    patch_kanban(Store, exclusive=exclusive)
    store = Store()
    store.create_task("Write")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(store.move_task, [1] * 400, map(str, range(400))))
    assert replay(pairs(heard)) == {1: store.tasks[1]["status"]}
    assert len(heard) == 401 or not exclusive


def test_a_task_that_is_claimed_before_create_returns_is_still_created_first(heard):
    class Eager(Store):
        def create_task(self, title):
            self.tasks[1] = {"id": 1, "status": "todo"}
            with ThreadPoolExecutor(1) as pool:
                pool.submit(self.claim_next, "ann").result()
            return 1

    patch_kanban(Eager)
    Eager().create_task("Write")
    in_time = sorted(heard, key=lambda event: event._at)
    assert story(in_time) == ["created todo", "moved todo>doing", "claimed"]


def test_a_subscriber_may_move_the_task_and_all_hear_it_in_order(store, heard):
    add_hook(
        "kanban_task_moved",
        lambda e: (e.to_status == "review" and store.move_task(1, "done")) or None,
    )
    store.create_task("Write")
    store.move_task(1, "review")
    assert story(heard) == ["created todo", "moved todo>review", "moved review>done", "done"]


def test_a_cascade_through_nested_calls_announces_each_task(heard):
    class Cascading(Store):
        def complete_task(self, task_id):
            self.move_task(task_id, "done")
            self.move_task(task_id + 1, "ready")

    patch_kanban(Store)  # Before and after the subclass exists are alike.
    store = Cascading()
    store.create_task("a"), store.create_task("b")
    store.complete_task(1)
    assert story(heard[2:]) == ["moved todo>done", "done", "moved todo>ready"]


def test_what_an_outer_call_rolls_back_is_not_announced(heard):
    patch_kanban(Store)

    class Atomic(Store):
        def bulk_move(self, ids):
            self.move_task(ids[0], "done")
            self.tasks[ids[0]]["status"] = "todo"
            raise RuntimeError("rolled back")

    store = Atomic()
    store.create_task("a")
    with pytest.raises(RuntimeError):
        store.bulk_move([1])
    assert story(heard) == ["created todo"]


class Column(enum.Enum):
    OPEN = 1
    DONE = 2


@dataclass
class Card:
    id: str
    column: Column = Column.OPEN


class AsyncStore:
    def __init__(self):
        self.cards = {}

    async def add_card(self, card):
        self.cards[card.id] = card

    async def get_card(self, card_id):
        await asyncio.sleep(0)
        return self.cards.get(card_id)

    async def move_card(self, *, card_id, column):
        self.cards[card_id].column = column

    async def update_card(self, card):
        self.cards[card.id] = card


def test_an_async_store_of_live_objects_with_enum_statuses(heard):
    patch_kanban(AsyncStore)

    async def main():
        store, card = AsyncStore(), Card("c")
        await store.add_card(card)
        await asyncio.gather(*(store.move_card(card_id="c", column=Column.DONE) for _ in range(5)))
        card.column = Column.OPEN
        await store.update_card(card)

    asyncio.run(main())
    assert inspect.iscoroutinefunction(AsyncStore.move_card)
    assert story(heard) == ["created open", "moved open>done", "done", "moved done>open"]


def test_a_module_of_functions_with_a_rule(heard):
    module = types.ModuleType("tickets")
    source = """if True:
        def peek(conn, number):
            return conn.execute("SELECT * FROM t WHERE number = ?", (number,)).fetchone()
        def shove(conn, number, to):
            with conn:
                conn.execute("UPDATE t SET phase = ? WHERE number = ?", (to, number))
    """
    exec(source, vars(module))
    conn = sqlite3.connect(":memory:")
    conn.row_factory = sqlite3.Row
    conn.executescript("CREATE TABLE t (number, phase); INSERT INTO t VALUES (7, 'new')")
    patch_kanban(
        module, get="peek", move="shove", status_field="phase", done="shipped", board="ops"
    )
    module.shove(conn, 7, "shipped")
    assert story(heard) == ["moved new>shipped", "done"]
    assert (heard[0].task_id, heard[0].board) == (7, "ops")
    conn.close()


def test_a_store_that_cannot_be_read_still_works_and_says_so(heard, warnings_logged):
    class Flaky(Store):
        def get_task(self, task_id):
            raise OSError("offline")

    patch_kanban(Flaky)
    store = Flaky()
    store.tasks[1] = {"id": 1, "status": "todo"}
    store.move_task(1, "done")
    assert store.tasks[1]["status"] == "done"
    assert heard == []
    assert warnings_logged() == [
        "otelhooks: can't tell what Flaky.move_task changed: reading a task raised OSError"
    ]
