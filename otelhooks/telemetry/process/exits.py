"""Flushing on the ways out of a process that skip `atexit`."""

import functools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from otelhooks.telemetry.process.threads import start_daemon

_MAX_FLUSH = 5.0
_set_handler = signal.signal
_flushing_at_exit: list[int] = []
"""Not empty during that flush. Signals that come meanwhile are added."""

Flush = Callable[[float], object]
"""Takes a time-out in seconds."""


def flush_before_leaving(flush: Flush, resume: Callable[[], object]) -> None:
    """On `os._exit`, which is how forked workers leave, and on `os.exec*`, which may fail."""
    hard_exit = os._exit

    def flush_and_exit(status: int) -> NoReturn:
        try:
            _flush_in_a_thread(flush)
        finally:
            hard_exit(status)

    def flushing(execute: Callable[..., Any]) -> Any:
        @functools.wraps(execute)
        def flush_and_execute(path: Any, *args: Any, **kwargs: Any) -> Any:
            if not (isinstance(path, int) or os.access(path, os.X_OK)):  # execvp tries many paths.
                return execute(path, *args, **kwargs)
            _flush_in_a_thread(flush)
            try:
                return execute(path, *args, **kwargs)
            finally:
                resume()

        return flush_and_execute

    os._exit = flush_and_exit
    os.execv, os.execve = flushing(os.execv), flushing(os.execve)


def flush_and_die(flush: Flush, number: int) -> None:
    if _flushing_at_exit:  # The main thread is flushing already, and will die of it afterwards.
        _flushing_at_exit.append(number)
        return
    try:
        _flush_in_a_thread(flush)
    finally:
        _die_of(number)


def _die_of(number: int) -> None:
    if threading.current_thread() is threading.main_thread():
        _set_handler(number, signal.SIG_DFL)
    else:  # Python lets only the main thread set a handler.
        import ctypes

        ctypes.CDLL(None).signal(number, None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)


def _flush_in_a_thread(flush: Flush) -> None:
    """Flush in another thread, with a limit: the code that we interrupted may hold a lock."""
    try:
        thread = start_daemon("flush", lambda: flush(_MAX_FLUSH))
    except RuntimeError:  # No thread can start: there are too many, or Python 3.12 is exiting.
        flush(_MAX_FLUSH)
    else:
        thread.join(_MAX_FLUSH + 0.5)


@contextmanager
def at_exit() -> Iterator[None]:
    """Around the flush at exit, so that the process still dies of what it would have died of."""
    _flushing_at_exit.append(0)
    try:
        yield
    finally:
        if number := _flushing_at_exit.pop():
            _die_of(number)
    # After an uncaught Ctrl-C, Python sets a flag by which it dies of SIGINT. Any `exec` clears the
    # flag, and modules that the flush imports run some. An `exec` that raises Ctrl-C sets it again.
    if getattr(sys, "last_type", None) is KeyboardInterrupt and not hasattr(sys, "ps1"):
        with suppress(KeyboardInterrupt):
            exec("raise KeyboardInterrupt")
