"""Stores whose habits get in the way of reading before and after."""

import asyncio
import collections
import queue
import threading
from collections.abc import MutableMapping

import pytest

from otelhooks import drain, patch_kanban
from otelhooks.boards.stores import lock_check
from tests.support.boards import story


class Numbered:
    def __init__(self):
        self.tasks = {}

    def get_task(self, task_id):
        return self.tasks.get(task_id)

    def list_tasks(self):
        return list(self.tasks.values())

    def add_task(self, title):
        number = len(self.tasks) + 1
        self.tasks[number] = {"id": number, "status": "ready"}

    def claim_next(self, worker_id):
        task = next(task for task in self.tasks.values() if task["status"] == "ready")
        task.update(status="running", assignee=worker_id)
        return task


def test_a_create_that_returns_nothing_and_a_claim_by_worker_number(heard):
    patch_kanban(Numbered)
    board = Numbered()
    for _ in range(2):
        board.add_task("x")
    for _ in range(2):
        board.claim_next(1)
    assert story(heard) == [*["created ready"] * 2, *["moved ready>running", "claimed"] * 2]


class Locked:
    def __init__(self):
        self.status, self.lock = "running", threading.Lock()

    def get_task(self, task_id):
        return self._read()

    def _read(self):
        with self.lock:
            return self.status

    def mark_stale(self, task_id):
        self.status = "ready"

    def sweep(self, task_id):
        with self.lock:
            self.mark_stale(task_id)


def test_a_lock_that_the_caller_holds_costs_an_event_not_a_deadlock(
    telemetry, warnings_logged, monkeypatch
):
    monkeypatch.setattr(lock_check, "PATIENCE", 0.01)
    patch_kanban(Locked)
    Locked().sweep(1)
    assert telemetry.dropped() == {("delivery", "unreadable"): 1}
    assert "name that caller under move or bulk" in warnings_logged()[0]


def test_naming_the_lock_holder_restores_the_event(heard):
    patch_kanban(Locked, move="sweep")
    Locked().sweep(1)
    assert story(heard) == ["moved running>ready"]


def test_a_move_is_announced_though_our_read_after_it_is_cancelled(heard):
    class Store:
        status, interrupt = "todo", False

        async def get_task(self, task_id):
            if self.interrupt:
                self.interrupt = False
                asyncio.current_task().cancel()
            await asyncio.sleep(0)
            return self.status

        async def move_task(self, task_id, status):
            self.status, self.interrupt = status, True

    async def main():
        with pytest.raises(asyncio.CancelledError):
            await asyncio.create_task(Store().move_task(1, "doing"))
        await drain()

    patch_kanban(Store)
    asyncio.run(main())
    assert story(heard) == ["moved todo>doing"]


class Moves:
    def move_task(self, task_id): ...


class Queued(Moves, queue.Queue): ...


class Defaulting(Moves, collections.defaultdict):
    get = None


class Popping(Moves):
    def get(self, key):
        return self._take(key)

    def _take(self, key):
        return self.results.pop(key)


class Deleting(Moves):
    def get(self, key):
        del self.results[key]


class HandingOut(Moves):
    def fetch_task(self, worker_id): ...


class Reloading(Moves):
    def load(self, path=None): ...


@pytest.mark.parametrize("store", [Queued, Defaulting, Popping, Deleting, HandingOut, Reloading])
def test_a_getter_that_may_do_more_than_read_is_not_guessed(store):
    assert "name one with get or list" in patch_kanban(store).reason


def test_a_get_that_pops_from_its_own_copy_is_used():
    class Store(Moves):
        def get(self, key):
            row = dict(self.rows[key])
            row.pop("_id")
            return row

    assert patch_kanban(Store).status == "applied"


def test_a_plain_get_that_only_reads_is_used(heard):
    class Store(dict):
        def move_task(self, task_id):
            self[task_id] = "doing"

    patch_kanban(Store)
    Store({1: "todo"}).move_task(1)
    assert story(heard) == ["moved todo>doing"]


def test_a_standard_base_class_stays_as_it_is_and_its_methods_are_heard(heard):
    class Board(collections.UserDict):
        def list_tasks(self):
            return self.data

    class Audited(collections.UserDict):
        def clear(self):
            calls.append("mixin")
            super().clear()

    class Both(Board, Audited): ...

    before, calls = dict(vars(MutableMapping)), []
    patch = patch_kanban(Board)
    assert all(value is before[name] for name, value in vars(MutableMapping).items())
    Board({1: "todo"}).clear()
    Both({2: "todo"}).clear()
    assert story(heard).count("deleted") == 2
    assert calls == ["mixin"]
    patch.undo()
    assert Board.clear is MutableMapping.clear


@pytest.mark.parametrize("path", ["cards", "state.cards"])
def test_dotted_fields_and_a_list_that_is_an_attribute(heard, path):
    class Board:
        def __init__(self):
            self.state = self
            self.cards = {7: {"uuid": "its other id", "place": {"name": "todo"}}}

        def move_card(self, card_id, name):
            self.cards[card_id]["place"] = {"name": name}

        def clear(self):
            self.cards = {}

    patch_kanban(Board, list=path, status_field="place.name")
    board = Board()
    board.move_card(7, "doing")
    board.clear()
    assert story(heard) == ["moved todo>doing", "deleted"]
    assert {event.task_id for event in heard} == {7}


def test_an_id_that_was_freed_unheard_is_a_new_task(heard):
    class Board:
        def get_task(self, task_id):
            return rows.get(task_id)

        def create_task(self):
            rows[task_id := max(rows, default=0) + 1] = "todo"
            return task_id

    rows = {}
    patch_kanban(Board)
    board = Board()
    for _ in range(2):
        board.create_task(), board.create_task()
        rows.clear()
    assert story(heard) == ["created todo"] * 4
