"""Our own threads. The program can't see them, and they never receive its signals.

They are started below `threading`, so a program that counts or joins its threads finds none of
ours. They are real threads even under gevent and eventlet, whenever those patch the process.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import functools
import os
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from otelhooks.core import unpatched
from otelhooks.core.faults import contained
from otelhooks.core.interrupts import let_through, suppress
from otelhooks.core.unpatched import at_fork
from otelhooks.runtime.process.changes import FORK_WARNING, THREADS

R = TypeVar("R")

_IGNORE = ("ignore", re.compile("This process .* is multi-threaded"), DeprecationWarning, None, 0)

_ours: set[int] = set()
_started_in: set[int] = set()
"""The processes in which we have started a thread. A new one takes a moment to join `_ours`."""
at_fork(after_in_child=_ours.clear)

# Python ends a thread that wakes during its exit, for which glibc loads this library. If it can't
# by then, in a chroot or with no descriptor to spare, it aborts the process.
with suppress(ImportError, AttributeError, OSError):
    import _ctypes

    _ctypes.dlopen("libgcc_s.so.1")


class Wakeup:
    """Wakes one waiting thread. If none is waiting, the next `wait` returns at once."""

    def __init__(self) -> None:
        self._lock = unpatched.Lock()
        self._lock.acquire()

    def notify(self) -> None:
        if self._lock.locked():
            with suppress(RuntimeError):  # Another thread has just notified.
                self._lock.release()

    def wait(self, seconds: float) -> bool:
        return bool(self._lock.acquire(timeout=min(max(seconds, 0), threading.TIMEOUT_MAX)))


def sleep(seconds: float) -> None:
    """Unlike a patched `time.sleep`, this lets none of the program's greenlets run."""
    Wakeup().wait(seconds)


def green_library() -> str | None:
    """gevent or eventlet, if it has turned the program's threads into greenlets."""
    library = _thread.start_new_thread.__module__.partition(".")[0]
    return library if library in ("gevent", "eventlet") else None


def is_main_thread() -> bool:
    """Whether this is the real main thread, even if `threading` is patched.

    `signal` raises ValueError in any other thread, before it checks its arguments.
    """
    try:
        _signal.signal(signal.SIGINT, None)
    except ValueError as error:
        let_through(error)
        return False
    except TypeError:
        pass
    return True


def start(work: Callable[[], object]) -> bool:
    """Run `work` in a new thread. False if there are too many, or Python 3.12 is exiting."""

    def run() -> None:
        _ours.add(unpatched.get_ident())
        contained(work)()
        stay_unlisted()
        _ours.discard(unpatched.get_ident())

    _started_in.add(os.getpid())
    try:
        without_signals(lambda: unpatched.start_new_thread(run, ()))
    except RuntimeError as error:
        let_through(error)
        return False
    return True


def wait_for_our_others(seconds: float) -> None:
    """Wait until this is our only thread. It is about to end too, so forks need no more care."""
    deadline = time.monotonic() + seconds
    while _ours - {unpatched.get_ident()} and time.monotonic() < deadline:
        sleep(0.01)
    if not _ours - {unpatched.get_ident()}:
        _started_in.discard(os.getpid())


def stay_unlisted() -> None:
    """Take our thread off the list in `threading`.

    Any `current_thread()`, as in logging, adds it.
    """
    if unpatched.get_ident() in _ours:
        threading._active.pop(threading.get_ident(), None)  # type: ignore[attr-defined]


def stay_unlisted_throughout() -> None:
    """Patch `current_thread` never to list our threads. gRPC calls it during each request."""
    if THREADS.is_made:
        return
    listed, unlisted = threading.current_thread, threading.Thread(name="otelhooks", daemon=True)

    @functools.wraps(listed)
    def current_thread() -> threading.Thread:
        return unlisted if unpatched.get_ident() in _ours else listed()

    THREADS.replace(threading, "current_thread", current_thread)


def run_within(seconds: float, work: Callable[[], object]) -> None:
    """Run `work` in a thread, and wait at most `seconds` for it.

    `work` may need a lock that the caller holds, if the caller was interrupted by a signal.
    """
    done = Wakeup()

    def work_and_notify() -> None:
        contained(work)()
        stay_unlisted()
        done.notify()

    if start(work_and_notify):
        done.wait(seconds)
    else:
        contained(work)()


def repeat(seconds: float, work: Callable[[], object]) -> Callable[[], None]:
    """Do `work` at this interval, until the function that is returned is called."""
    stop = Wakeup()
    # eventlet's locks can't be shared with a real thread, and `work` may take the program's.
    in_a_greenlet = green_library() == "eventlet"

    def is_stopped() -> bool:
        if in_a_greenlet:
            time.sleep(seconds)
        return stop.wait(0 if in_a_greenlet else seconds)

    def tick() -> None:
        while not is_stopped():
            contained(work)()
            stay_unlisted()

    _thread.start_new_thread(tick, ()) if in_a_greenlet else start(tick)
    return stop.notify


def without_signals(start: Callable[[], R]) -> R:
    """Call `start` with signals blocked, which the threads that it starts inherit.

    Otherwise one of ours would be handed a signal that the program has blocked in its own.
    """
    if not hasattr(signal, "pthread_sigmask"):
        return start()
    crashes = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV}
    # Straight to C: Ctrl-C could interrupt `signal`'s Python wrapper, and leave them blocked.
    before = _signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        _signal.pthread_sigmask(signal.SIG_BLOCK, _signal.valid_signals() - crashes)
        return start()
    finally:
        _signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _warn_only_of_the_programs_threads() -> None:
    """From 3.12, Python warns of a fork while threads run. Ignore that if they are all ours."""
    FORK_WARNING.undo()
    theirs = sys._current_frames().keys() - _ours - {unpatched.get_ident()}
    if os.getpid() in _started_in and not theirs:
        # Not `filterwarnings`, after which Python repeats the warnings that it has shown.
        filters: Any = warnings.filters
        filters.insert(0, _IGNORE)
        FORK_WARNING.undone_by(lambda: _IGNORE in filters and filters.remove(_IGNORE))


if sys.version_info >= (3, 12):
    at_fork(before=_warn_only_of_the_programs_threads)
