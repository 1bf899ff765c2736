"""Our reads never deadlock a store, wherever it keeps its lock."""

import asyncio
import contextlib
import fcntl
import logging
import queue
import threading
from pathlib import Path

import filelock
import pytest
import trio.testing

from otelhooks import drain, patch_kanban
from otelhooks.boards.stores import lock_check, turns
from tests.support.boards import story

PROGRAMS = Path(__file__).with_name("programs")

GLOBAL = threading.Lock()


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(lock_check, "PATIENCE", 0.01)
    monkeypatch.setattr(turns, "PATIENCE", 0.05)


class Helper:
    __slots__ = ("guard",)

    def __init__(self):
        self.guard = threading.Lock()

    def __enter__(self):
        self.guard.acquire()

    def __exit__(self, *_):
        self.guard.release()


class Holder:
    shared = threading.Lock()

    def __init__(self):
        self.status, self.helper, self.locks = "todo", Helper(), {1: threading.Lock()}
        self.condition, self.one = threading.Condition(threading.Lock()), threading.Semaphore()
        self._lazy_lock = None

    @property
    def lazy(self):
        self._lazy_lock = self._lazy_lock or threading.Lock()
        return self._lazy_lock

    @contextlib.contextmanager
    def transaction(self):
        with GLOBAL:
            yield

    def move_task(self, task_id, status):
        self.status = status


def by_a_local(self):
    helper = self.helper
    return helper.guard


def enclosing(lock):
    return lambda self: lock


PLACES = {
    "class": lambda self: self.shared,
    "module": lambda self: GLOBAL,
    "closure": enclosing(threading.Lock()),
    "helper's slot": lambda self: self.helper.guard,
    "local variable": by_a_local,
    "helper's method": lambda self: self.helper,
    "context manager": lambda self: self.transaction(),
    "one for each task": lambda self: self.locks[1],
    "condition": lambda self: self.condition,
    "semaphore": lambda self: self.one,
    "made on first use": lambda self: self.lazy,
}


def board_with(locked):
    class Board(Holder):
        def get_task(self, task_id):
            with locked(self):
                return self.status

    return Board


@pytest.mark.parametrize("place", PLACES)
def test_a_lock_that_the_caller_holds_costs_one_event(telemetry, heard, place):
    patch_kanban(Board := board_with(PLACES[place]))
    board = Board()
    board.move_task(1, "doing")
    with PLACES[place](board):
        board.move_task(1, "review")
    board.move_task(1, "shipped")
    assert story(heard) == ["moved todo>doing", "moved review>shipped"]
    assert telemetry.dropped() == {("delivery", "unreadable"): 1}


def test_an_async_lock_that_the_caller_holds_is_no_deadlock(telemetry):
    class Board(Holder):
        async def get_task(self, task_id):
            async with self.helper.guard:
                return self.status

        async def move_task(self, task_id, status):
            self.status = status

    async def main():
        board = Board()
        board.helper.guard = asyncio.Lock()
        async with board.helper.guard:
            await board.move_task(1, "doing")
        await board.move_task(1, "shipped")
        await drain()

    patch_kanban(Board)
    asyncio.run(main())
    assert len(telemetry.events()) == 1
    assert telemetry.dropped() == {("delivery", "unreadable"): 1}


def test_one_long_hold_by_another_thread_does_not_lose_later_moves(heard, monkeypatch):
    patch_kanban(Board := board_with(PLACES["class"]))
    board, acquire = Board(), lock_check._wait_for

    async def as_the_other_thread_lets_go(lock, seconds):
        lock.release()
        return await acquire(lock, seconds)

    with contextlib.ExitStack() as stack:
        stack.callback((done := threading.Event()).set)
        threading.Thread(target=done.wait).start()
        for status in ("lost", "doing", "shipped"):
            board.shared.acquire(blocking=False)
            board.move_task(1, status)
            monkeypatch.setattr(lock_check, "_wait_for", as_the_other_thread_lets_go)
    assert story(heard) == ["moved lost>doing", "moved doing>shipped"]


def test_taking_turns_cannot_deadlock_with_the_stores_own_lock(warnings_logged):
    lock, has_turn = threading.Lock(), threading.Event()

    class Board(board_with(contextlib.nullcontext)):
        def update_task(self, task_id):
            has_turn.set()
            with lock:
                self.status = "updated"

    patch_kanban(Board, exclusive=True)
    board = Board()
    other = threading.Thread(target=board.update_task, args=[1])
    with lock:
        other.start()
        has_turn.wait()
        board.move_task(1, "doing")
    other.join()
    assert board.status == "updated"
    assert "so the next goes ahead" in warnings_logged()[0]


def test_a_child_forked_while_another_thread_is_in_our_code_can_move(programs):
    source = (PROGRAMS / "fork_during_a_move.py").read_text()
    done = programs.python(source, env={"PYTHONWARNINGS": "ignore"})
    assert (done.stdout, done.stderr) == ("2\n", "")


def test_calls_that_queue_for_a_semaphore_are_all_announced(heard, monkeypatch):
    class Board:
        async def get_task(self, task_id):
            async with slots:
                await trio.sleep(0.1)
                return tasks[task_id]

        async def move_task(self, task_id):
            tasks[task_id] = "doing"

    async def main():
        async with trio.open_nursery() as nursery:
            for task_id in tasks:
                nursery.start_soon(board.move_task, task_id)

    monkeypatch.setattr(lock_check, "PATIENCE", 1)
    patch_kanban(Board)
    board, slots, tasks = Board(), trio.Semaphore(2), dict.fromkeys(range(60), "todo")
    trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))
    assert story(heard) == ["moved todo>doing"] * 60


def test_the_search_wakes_no_lazy_object_and_blames_no_lock_that_the_getter_leaves_alone(heard):
    class Lazy:
        def __getattribute__(self, name):
            raise AssertionError(name)

    class Board(Holder):
        lazy_setting, lock = Lazy(), threading.Lock()

        def get_task(self, task_id):
            logging.getLogger("board").debug("Reading")  # A handler has a `lock` too.
            return self.lazy_setting.status if task_id is None else self.status

    patch_kanban(Board)
    with Board.lock:
        Board().move_task(1, "doing")
    assert story(heard) == ["moved todo>doing"]


@contextlib.contextmanager
def flocked(path):
    with open(path, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


class HomeMadeLock:
    def __init__(self):
        self.tokens = queue.SimpleQueue()
        self.tokens.put(None)

    def __enter__(self):
        self.tokens.get()

    def __exit__(self, *_):
        self.tokens.put(None)


UNKNOWN = {
    "flock": lambda self: flocked(self.path),
    "filelock": lambda self: filelock.FileLock(self.path),
    "home-made": lambda self: self.own,
}


@pytest.mark.parametrize("kind", UNKNOWN)
def test_a_lock_of_an_unknown_kind_costs_one_event(telemetry, heard, tmp_path, monkeypatch, kind):
    patch_kanban(Board := board_with(UNKNOWN[kind]))
    board = Board()
    board.path, board.own = tmp_path / "lock", HomeMadeLock()
    with UNKNOWN[kind](board):
        board.move_task(1, "review")
    monkeypatch.setattr(lock_check, "PATIENCE", 60)
    board.move_task(1, "shipped")
    assert story(heard) == ["moved review>shipped"]
    assert telemetry.dropped() == {("delivery", "unreadable"): 1}


def test_a_reentrant_file_lock_and_a_getter_bound_to_its_thread(heard, tmp_path, monkeypatch):
    class Board(Holder):
        lock, local = filelock.FileLock(tmp_path / "lock"), threading.local()

        def get_task(self, task_id):
            with self.lock:
                return self.local.prefix + self.status

    monkeypatch.setattr(lock_check, "PATIENCE", 5)
    patch_kanban(Board)
    board, Board.local.prefix = Board(), "my "
    with board.lock:
        board.move_task(1, "doing")
    board.move_task(1, "review")
    assert story(heard) == ["moved my todo>my doing", "moved my doing>my review"]


@pytest.mark.parametrize("blocks", [False, True])
def test_an_async_getter_with_an_unknown_lock(telemetry, heard, tmp_path, blocks):
    class TurnLock:
        def __init__(self):
            self.holders = asyncio.Queue(1)

        async def __aenter__(self):
            await self.holders.put(None)

        async def __aexit__(self, *_):
            self.holders.get_nowait()

    class Waiting(Holder):
        async def get_task(self, task_id):
            async with self.turn:
                return self.status

        async def move_task(self, task_id, status):
            self.status = status

    class Blocking(Waiting):
        async def get_task(self, task_id):
            with flocked(tmp_path / "lock"):
                return self.status

    async def main():
        board.turn = TurnLock()
        async with board.turn:
            with flocked(tmp_path / "lock"):
                await board.move_task(1, "doing")
        await board.move_task(1, "shipped")
        await drain()

    patch_kanban(Board := Blocking if blocks else Waiting, get="get_task")
    board = Board()
    asyncio.run(main())
    assert story(heard) == ([] if blocks else ["moved doing>shipped"])
    assert telemetry.dropped() == {("delivery", "unreadable"): 2 if blocks else 1}
