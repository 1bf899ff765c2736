"""The last flush: after every `atexit` handler, and on the ways out that skip those."""

import atexit
import functools
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from operator import itemgetter
from typing import Any, Protocol

from otelhooks.core.unpatched import at_fork
from otelhooks.runtime import locks, threads
from otelhooks.runtime.changes import EXIT_CALLS

_MAX_FLUSH = 5.0
_WHILE_THREADS_RUN = 0.5
_REPORTING_TAKES = 0.5


class _Process:
    is_forked = is_flushing_at_exit = False
    signal_meanwhile = 0
    """A signal that came during that flush, and that we die of afterwards."""


at_fork(after_in_child=lambda: setattr(_Process, "is_forked", True))


class Leaver(Protocol):
    """What the session does when the process is about to end without its exit handlers."""

    def leave(self, timeout: float) -> None: ...
    def leave_at_once(self) -> None: ...
    def stay(self) -> None:
        """The `exec` has failed."""


class AfterAtexit:
    """Calls `last` when all `atexit` handlers have run, since any of them may fire events.

    There is no way to ask to go last. But Python lets go of the handlers once it has called them
    all, while threads and imports still work, and so this one acts when it is freed.
    """

    def __init__(self, last: Callable[[], object]) -> None:
        self._last, self._was_called = last, False
        atexit.register(self)

    def __call__(self) -> None:
        self._was_called = True

    def __del__(self) -> None:
        # If this handler was never called, either it was registered during exit or the program has
        # cleared the handlers. Only the second leaves a Python frame above us, and is no exit.
        if not self._was_called and sys._getframe().f_back is not None:
            return
        _Process.is_flushing_at_exit = True
        try:
            self._last()
        finally:
            _Process.is_flushing_at_exit = False
            if _Process.signal_meanwhile:
                _die_of(_Process.signal_meanwhile)
        # After an uncaught Ctrl-C, Python sets a flag that makes it die of SIGINT. Any `exec`
        # clears the flag, and the flush imports modules that call `exec`. This sets the flag again.
        if getattr(sys, "last_type", None) is KeyboardInterrupt and not hasattr(sys, "ps1"):
            with suppress(KeyboardInterrupt):
                exec("raise KeyboardInterrupt")


def flush_before_leaving(leaver: Leaver) -> None:
    """Patch `os._exit`, by which forked workers leave, and `os.exec*` to flush first."""
    if not EXIT_CALLS.is_made:
        for name in ("_exit", "execv", "execve"):
            EXIT_CALLS.replace(os, name, _ExitCall(getattr(os, name), name != "_exit", leaver))


def flush_and_die(leaver: Leaver, number: int) -> None:
    if _Process.is_flushing_at_exit:
        _Process.signal_meanwhile = number
        return
    with ExitStack() as if_we_survive:  # A container's first process ignores the signal.
        try:
            _flush(leaver, _MAX_FLUSH, if_we_survive)
        finally:
            _die_of(number)


class _ExitCall:
    """Passes for the built-in function: it equals it, pickles as it and is never a method."""

    def __init__(self, original: Callable[..., Any], takes_a_path: bool, leaver: Leaver) -> None:
        functools.update_wrapper(self, original, updated=())
        self._original, self._takes_a_path, self._leaver = original, takes_a_path, leaver

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        path = args[0] if self._takes_a_path and args else 0
        # `execvp` tries each folder on the path, and we flush only for the call that can succeed.
        if not (EXIT_CALLS.is_made and (isinstance(path, int) or os.access(path, os.X_OK))):
            return self._original(*args, **kwargs)
        with ExitStack() as if_we_survive:
            with suppress(BaseException):  # Not even Ctrl-C would have stopped the original.
                if seconds := _time_to_flush():
                    _flush(self._leaver, seconds, if_we_survive)
                else:
                    self._leaver.leave_at_once()
            if_we_survive.callback(self._leaver.stay)
            return self._original(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._original

    def __hash__(self) -> int:
        return hash(self._original)

    def __reduce__(self) -> tuple[Any, ...]:
        return itemgetter(0), ((self._original,),)


def _time_to_flush() -> float:
    """Seconds that a flush may take: few if there are threads, which the exit should stop."""
    # Don't flush from a thread, such as a watchdog: the main thread could exit meanwhile.
    if not threads.is_main_thread():
        return 0
    others = [each for each in threading.enumerate() if each is not threading.main_thread()]
    # For a forked worker this is the ordinary end, during which daemon threads always run on.
    return (
        _WHILE_THREADS_RUN
        if any(not (_Process.is_forked and t.daemon) for t in others)
        else _MAX_FLUSH
    )


def _flush(leaver: Leaver, seconds: float, if_we_survive: ExitStack) -> None:
    locks.release_held(if_we_survive)
    threads.run_within(seconds + _REPORTING_TAKES, lambda: leaver.leave(seconds))


def _die_of(number: int) -> None:
    import ctypes

    ctypes.CDLL(None).signal(number, None)  # `signal.signal` works only in the main thread.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)
