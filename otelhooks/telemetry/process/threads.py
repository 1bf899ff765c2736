"""Our own threads, which leave signals to the program's."""

import _signal  # type: ignore[import-not-found]
import _thread
import signal
import threading
from collections.abc import Callable, Iterable
from types import BuiltinFunctionType
from typing import TypeVar

R = TypeVar("R")


def start_daemon(name: str, work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, name=f"otelhooks {name}", daemon=True)
    without_signals(thread.start)
    return thread


def without_signals(start: Callable[[], R]) -> R:
    """Call `start` with signals blocked, which the threads that it starts inherit.

    Otherwise one of ours would be handed a signal that the program has blocked in its own.
    """
    # Under gevent, starting a thread lets the program run, and it would find its signals blocked.
    are_real = isinstance(_thread.start_new_thread, BuiltinFunctionType)
    if not (are_real and hasattr(signal, "pthread_sigmask")):
        return start()
    crashes = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV}
    return blocking(signal.valid_signals() - crashes, start)


def blocking(numbers: Iterable[int], call: Callable[[], R]) -> R:
    """Make the call with these signals blocked."""
    # Straight to C: Ctrl-C could interrupt `signal`'s Python wrapper, and leave them blocked.
    before = _signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        _signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
        return call()
    finally:
        _signal.pthread_sigmask(signal.SIG_SETMASK, before)
