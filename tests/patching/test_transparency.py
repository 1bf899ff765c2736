"""A program can't tell a patched store, a patched manager or a `@tool` from the original.

Each generated one is driven twice, with and without us, and all that the driver sees is compared:
results, exceptions, the order of calls, the store's contents, and when objects are freed.
"""

import asyncio
import contextlib
import dataclasses
import gc
import inspect
import itertools
import threading
import weakref
from collections import UserDict
from concurrent.futures import Future

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st

import otelhooks
from otelhooks.boards.stores import lock_check
from tests.support.memory import Memory


@dataclasses.dataclass(frozen=True)
class Frozen(Exception):
    code: int


class Falsy(Exception):
    def __bool__(self):
        return False


class Thing:
    """An argument or a result, whose identity and lifetime we watch."""


ERRORS = {
    "raises": lambda: KeyError("missing"),
    "raises frozen": lambda: Frozen(1),
    "raises falsy": Falsy,
    "raises StopIteration": StopIteration,
    "exits": SystemExit,
}
ENDINGS = ["returns its argument", "returns a new thing", "refuses", *ERRORS]


class Driver:
    """Makes the calls, and notes all that it can see of each."""

    def __init__(self):
        self.seen, self._things = [], []

    def thing(self):
        self._things.append(weakref.ref(thing := Thing()))
        return thing

    def end(self, ending, argument):
        self.seen.append(("reached", self._describe(argument)))
        if ending in ERRORS:
            raise ERRORS[ending]()
        return {"returns its argument": argument, "refuses": False}.get(ending, self.thing())

    def call(self, function, *args, **kwargs):
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            result = self._failure(error)
        self.seen.append(self._describe(result))

    async def acall(self, function, *args, **kwargs):
        try:
            result = await function(*args, **kwargs)
        except BaseException as error:
            result = self._failure(error)
        self.seen.append(self._describe(result))

    def look_at(self, function):
        kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction)
        kinds = [is_kind(function) for is_kind in (*kinds, inspect.isasyncgenfunction)]
        self.seen.append((function.__name__, str(inspect.signature(function)), kinds))

    def look_at_lifetimes(self):
        self.seen.append([thing() is not None for thing in self._things])

    def _failure(self, error):
        return [type(each) for each in (error, error.__cause__, error.__context__)]

    def _describe(self, value):
        return [t() is value for t in self._things] if isinstance(value, Thing) else value


def as_async(function):
    async def method(self, task_id, note=None, ending=None):
        return function(self, task_id, note, ending)

    return method


async def drive_a_store(driver, patched, base, lock_place, is_async, exclusive, steps):
    lock, tasks = threading.Lock(), {1: {"status": "todo"}}

    class Store(base):
        shared = lock

        def __init__(self):
            self.own, self.data = lock, tasks

        def get_task(self, task_id):
            with {"own": self.own, "shared": self.shared, "closure": lock}[lock_place]:
                return tasks.get(task_id)

        def create_task(self, task_id, note=None, ending=None):
            tasks[task_id] = {"status": "todo"}
            return driver.end(ending, note)

        def move_task(self, task_id, note=None, ending=None):
            tasks[task_id]["status"] += " and on"
            return driver.end(ending, note)

        def delete_task(self, task_id, note=None, ending=None):
            del tasks[task_id]
            return driver.end(ending, note)

    if is_async:
        for name in ("create_task", "move_task", "delete_task"):
            setattr(Store, name, as_async(getattr(Store, name)))
    if patched:
        assert otelhooks.patch_kanban(Store, exclusive=exclusive).status == "applied"
    store = Store()
    for verb, task_id, ending, holds_lock in steps:
        method = getattr(store, f"{verb}_task")
        with lock if holds_lock else contextlib.nullcontext():
            if is_async:
                await driver.acall(method, task_id, driver.thing(), ending=ending)
            else:
                driver.call(method, task_id, driver.thing(), ending=ending)
        driver.look_at(method)
        driver.look_at_lifetimes()
        driver.seen.append(repr(tasks))


async def drive_a_manager(driver, patched, style, endings):
    waiting, numbers = [], itertools.count()

    class Manager:
        def get(self, job_id=None):
            return waiting.pop(0)

        def submit(self, work, argument):
            if style == "inline":
                return work(argument)
            future = Future() if style == "future" else None
            waiting.append((next(numbers), work, argument, future))
            return future or waiting[-1][0]

        def work(self):
            _, work, argument, future = self.get()
            return future.set_result(work(argument)) if future else work(argument)

    class Records:
        async def enqueue(self, ending, argument):
            waiting.append((next(numbers), ending, argument))
            return waiting[-1][0]

        async def run_job(self, job_id):
            return driver.end(*waiting.pop(0)[1:])

    manager = Records() if style == "records" else Manager()
    if patched:
        assert otelhooks.patch_jobs(type(manager)).status == "applied"
    for ending in endings:
        if style == "records":
            await driver.acall(manager.enqueue, ending, driver.thing())
            await driver.acall(manager.run_job, waiting[0][0])
        else:

            def submit(ending=ending):
                given = manager.submit(lambda thing: driver.end(ending, thing), driver.thing())
                return "a future" if isinstance(given, Future) else given

            driver.call(submit)
            if waiting:
                driver.call(manager.work)
        driver.look_at_lifetimes()


async def drive_a_tool(driver, patched, kind, ending, moves):
    def function(argument):
        return driver.end(ending, argument)

    async def coroutine(argument):
        return driver.end(ending, argument)

    def generator(argument):
        try:
            driver.seen.append((yield 1))
            driver.seen.append((yield 2))
        except (KeyError, Frozen) as error:
            yield type(error)
        finally:
            driver.seen.append("cleaned up")
        return driver.end(ending, argument)

    async def async_generator(argument):
        try:
            driver.seen.append((yield 1))
            driver.seen.append((yield 2))
        except (KeyError, Frozen) as error:
            yield type(error)
        finally:
            driver.seen.append("cleaned up")
        driver.end(ending, argument)

    tool = locals()[kind]
    tool = otelhooks.tool(tool) if patched else tool
    driver.look_at(tool)
    if kind == "function":
        driver.call(tool, driver.thing())
    elif kind == "coroutine":
        await driver.acall(tool, driver.thing())
    else:
        stream = tool(driver.thing())
        for name, make in [*moves, ("close", None)]:
            arguments = [] if make is None else [make()]
            if kind == "generator":
                driver.call(getattr(stream, name), *arguments)
            else:
                await driver.acall(getattr(stream, f"a{name}"), *arguments)
        del stream, arguments
    driver.look_at_lifetimes()


def one_of(*values):
    return st.sampled_from(values)


STEP = st.tuples(one_of("create", "move", "delete"), one_of(1, 2), one_of(*ENDINGS), st.booleans())
MOVE = one_of(
    ("send", lambda: None),
    ("send", lambda: "sent"),
    ("throw", KeyError),
    ("throw", lambda: Frozen(2)),
    ("throw", lambda: ValueError),  # With an instance, our own driver would make a cycle.
    ("close", None),
)
PROGRAMS = st.one_of(
    st.tuples(
        *(st.just(drive_a_store), one_of(object, UserDict), one_of("own", "shared", "closure")),
        *(st.booleans(), st.booleans(), st.lists(STEP, min_size=1, max_size=5)),
    ),
    st.tuples(
        st.just(drive_a_manager),
        one_of("inline", "queue", "future", "records"),
        st.lists(one_of(*ENDINGS), min_size=1, max_size=4),
    ),
    st.tuples(
        st.just(drive_a_tool),
        one_of("function", "coroutine", "generator", "async_generator"),
        one_of(*ENDINGS),
        st.lists(MOVE, max_size=5),
    ),
)
RUNNERS = {"asyncio": lambda main: asyncio.run(main()), "trio": trio.run}


@pytest.fixture
def no_cycle_collector(monkeypatch):
    """So that what only a cycle keeps alive shows."""
    monkeypatch.setattr(lock_check, "PATIENCE", 0.001)
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_cycle_collector")
@settings(max_examples=250)
@given(PROGRAMS, one_of(*RUNNERS), st.booleans())
def test_all_that_a_program_can_observe_is_the_same(program, runner, with_telemetry):
    drive, *choices = program

    def observed(patched):
        driver = Driver()
        RUNNERS[runner](lambda: drive(driver, patched, *choices))
        return driver.seen

    without_us = observed(patched=False)
    Memory().instrument(capture="content") if with_telemetry else otelhooks.uninstrument()
    assert observed(patched=True) == without_us
