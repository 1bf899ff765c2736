"""The last flush: after every `atexit` handler, and on the ways out that skip those."""

import atexit
import functools
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, Protocol

from otelhooks.core import faults
from otelhooks.core.blocks import Steps, block
from otelhooks.core.unpatched import at_fork
from otelhooks.runtime.process import threads
from otelhooks.runtime.process.changes import EXIT_CALLS

_MAX_FLUSH = 5.0
_WHILE_THREADS_RUN = 0.5
_REPORTING_TAKES = 0.5

# Under `otelhooks run` the start-up hook is loaded, and has wrapped the calls already.
_start = sys.modules.get("otelhooks_start") or import_module("otelhooks._boot.otelhooks_start")
_ExitCall: Any = _start.ExitCall


class _Process:
    is_forked = is_flushing_at_exit = False
    fatal_signal = 0
    """The signal that we will die of, once we have flushed."""


at_fork(after_in_child=lambda: setattr(_Process, "is_forked", True))


class ExitFlusher(Protocol):
    """What the session does when the process is about to end without its exit handlers."""

    def leave(self, timeout: float) -> None:
        """Flush, and turn telemetry off."""

    def leave_at_once(self) -> None:
        """There is no time to flush, so only warn of what is lost."""

    def stay(self) -> None:
        """Turn telemetry on again, since the `exec` has failed or the signal was ignored."""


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
            if _Process.fatal_signal:
                _die_of(_Process.fatal_signal)
        # After an uncaught Ctrl-C, Python sets a flag that makes it die of SIGINT. Any `exec`
        # clears the flag, and an exporter may import modules that call it. So we set it again.
        if getattr(sys, "last_type", None) is KeyboardInterrupt and not hasattr(sys, "ps1"):
            with suppress(KeyboardInterrupt):
                exec("raise KeyboardInterrupt")


def wrap_exit_calls() -> None:
    """Wrap `os._exit`, by which forked workers leave, and `os.exec*`. They don't flush yet.

    This can't wait for the first event, since `os._exit(main())` looks the function up before it.
    """
    if not EXIT_CALLS.is_made:
        EXIT_CALLS.undone_by(lambda: setattr(_ExitCall, "around", None))
        for name in _ExitCall.NAMES:
            if not isinstance(original := getattr(os, name), _ExitCall):
                EXIT_CALLS.replace(os, name, _ExitCall(original, name))


def flush_before_leaving(flusher: ExitFlusher) -> None:
    if EXIT_CALLS.is_made:
        _ExitCall.around = functools.partial(_leaving, flusher)


@block
def _leaving(flusher: ExitFlusher) -> Steps[None]:
    with suppress(BaseException):  # Not even Ctrl-C would have stopped the original.
        if seconds := _time_to_flush():
            _flush(flusher, seconds)
        else:
            flusher.leave_at_once()
    yield
    _stay(flusher)


def flush_and_die(flusher: ExitFlusher, number: int) -> None:
    _Process.fatal_signal = number
    if _Process.is_flushing_at_exit and threads.is_main_thread():
        return  # Back to that flush.
    try:
        _flush(flusher, _MAX_FLUSH)
    finally:
        _die_of(number)
    _stay(flusher)  # A container's first process ignores the signal.


def _time_to_flush() -> float:
    """Seconds that a flush may take: few if other threads run, since the exit stops them."""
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


def _flush(flusher: ExitFlusher, seconds: float) -> None:
    """Flush in another thread. This one may hold the locks of `import` and `logging`."""
    faults.avoids_logging = True
    threads.run_within(seconds + _REPORTING_TAKES, lambda: flusher.leave(seconds))


def _stay(flusher: ExitFlusher) -> None:
    faults.avoids_logging, _Process.fatal_signal = False, 0
    flusher.stay()


def _die_of(number: int) -> None:
    import ctypes  # The handler has loaded it, so this takes no lock.

    ctypes.CDLL(None).signal(number, None)  # `signal.signal` works only in the main thread.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)
