"""Where a subscriber is at this moment, seen from another thread. It reads no local values."""

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

from otelhooks.core.interrupts import let_through, suppress
from otelhooks.core.subscriptions import Subscriber
from otelhooks.telemetry.slow_calls.places import is_in_library

MAX_FRAMES = 32

_DJANGOS_WRAPPERS = "CursorWrapper._execute_with_wrappers"
_DJANGOS_QUERIES = {"CursorWrapper._execute", "CursorWrapper._executemany"}
OUR_FOLDER = str(Path(__file__).parents[2]) + os.sep


class StackFrame(NamedTuple):
    file: str
    line: int
    function: str
    instruction: tuple[CodeType, int] | None = None


Stack = tuple[StackFrame, ...]
"""Outermost first."""


def find(
    subscriber: Subscriber,
    thread: int,
    awaitable: Any,
    any_thread: bool,
    helpers: Iterable[int] = (),
) -> tuple[Stack, int | None]:
    """The subscriber's stack, and the thread that runs it, which is None while it awaits.

    `any_thread` is for a library's subscriber, which may have been sent to another thread. Several
    threads may be in that same function, so the `helpers` that work for this call come first.
    """
    threads = _other_threads()
    awaited = [] if _is_running(awaitable) else list(_awaited(awaitable))
    if awaited and not (any_thread and _start(awaited, subscriber) is None):
        return _cut(awaited, subscriber), None
    frames = list(_callers(threads.get(thread)))[::-1]
    if (running := getattr(awaitable, "cr_frame", None)) in frames:
        # The frames before it may be this same layer of middleware, and the view that called back.
        return _cut(frames[frames.index(running) :], subscriber), thread
    for ident in (*helpers, thread, *threads) if any_thread else ():
        elsewhere = list(_callers(threads.get(ident)))[::-1]
        if _start(elsewhere, subscriber) is not None:
            return _cut(elsewhere, subscriber), ident
    # If our own frames are gone too, it is parked in a greenlet, as async SQLAlchemy's are.
    if awaited or not any(map(_is_ours, frames)):
        return _cut(awaited, subscriber), None
    return _cut(frames, subscriber), thread


def in_callback(thread: int) -> Stack:
    """What the event loop on `thread` is running."""
    frames = list(_callers(_other_threads().get(thread)))[::-1]
    modules = [frame.f_globals.get("__name__", "") for frame in frames]
    loop = [at for at, name in enumerate(modules) if name in ("asyncio.events", "asyncio.runners")]
    return _stack(frames[loop[-1] + 1 :] if loop else frames)


def place(stack: Stack) -> str:
    """The innermost frame in the user's own code, since that is the line to change."""
    functions = [frame.function for frame in stack]
    if _DJANGOS_WRAPPERS in functions and not _DJANGOS_QUERIES.isdisjoint(functions):
        # It is in a query. The user's `execute_wrappers` lie in between, but only pass it on.
        stack = stack[: functions.index(_DJANGOS_WRAPPERS) + 1]
    own = [frame for frame in stack if not is_in_library(frame.file)]
    own = own or [frame for frame in stack if frame.file == stack[0].file]
    return f"{own[-1].file}:{own[-1].line} in {own[-1].function}" if own else ""


def text(stack: Stack) -> str:
    return "\n".join(f'  File "{f.file}", line {f.line}, in {f.function}' for f in stack)


def cpu_seconds(ident: int) -> float:
    """The CPU time of that thread on Linux, and elsewhere of the whole process."""
    if native := _linux_id(ident):
        try:
            # The kernel's id for a thread's clock. pthread_getcpuclockid can crash on a dead one.
            return time.clock_gettime(~native << 3 | 6)
        except OSError as error:
            let_through(error)
    return time.process_time()


def starved_seconds(ident: int) -> float:
    """How long that thread has been ready to run, with no CPU free. Only Linux says."""
    if native := _linux_id(ident):
        with suppress(OSError), open(f"/proc/self/task/{native}/schedstat", "rb", 0) as figures:
            return int(figures.read(100).split()[1]) / 1e9
    return 0.0


def _linux_id(ident: int) -> int | None:
    threads = threading.enumerate() if sys.platform == "linux" else []
    return next((thread.native_id for thread in threads if thread.ident == ident), None)


def _other_threads() -> dict[int, FrameType]:
    """Each other thread's frame. Ours would make a cycle, and keep every thread's locals alive."""
    threads = sys._current_frames()
    del threads[threading.get_ident()]
    return threads


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _is_running(awaitable: Any) -> bool:
    """Whether it is executing now. `ag_running` won't do, as it is true during an await too."""
    return bool(getattr(awaitable, "cr_running", False)) or not getattr(awaitable, "ag_await", True)


def _awaited(awaitable: Any) -> Iterator[FrameType]:
    for _ in range(200):
        frame = _first(awaitable, "cr_frame", "gi_frame", "ag_frame")
        if frame is None:
            return
        yield frame
        awaitable = _first(awaitable, "cr_await", "gi_yieldfrom", "ag_await")


def _first(awaitable: Any, *names: str) -> Any:
    return next(filter(None, (getattr(awaitable, name, None) for name in names)), None)


def _start(frames: list[FrameType], subscriber: Subscriber) -> int | None:
    places = [(frame.f_code.co_filename, frame.f_code.co_firstlineno) for frame in frames]
    own = [(subscriber.file, subscriber.line), *subscriber.other_entries]
    return next((at for at, place in enumerate(places) if place in own), None)


def _cut(frames: list[FrameType], subscriber: Subscriber) -> Stack:
    """The stack from the subscriber inwards, or from our last frame if a decorator is running."""
    start = _start(frames, subscriber)
    if start is None:
        start = max((at + 1 for at, frame in enumerate(frames) if _is_ours(frame)), default=0)
    return _stack(frames[start:])


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(OUR_FOLDER)


def _stack(frames: list[FrameType]) -> Stack:
    kept = (frame for frame in frames if not _is_ours(frame))
    stack = [
        StackFrame(
            f.f_code.co_filename, f.f_lineno or 0, f.f_code.co_qualname, (f.f_code, f.f_lasti)
        )
        for f in kept
    ]
    half = MAX_FRAMES // 2
    return tuple(stack if len(stack) <= MAX_FRAMES else stack[:half] + stack[-half:])
