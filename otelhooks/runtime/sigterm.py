"""Stands in for SIGTERM's default action, to flush first.

The default action never fails, but a Python handler can miss its signal, and whoever sent it may
then wait for ever. So a forked child or a worker keeps the default until it has something to send.
"""

import _signal  # type: ignore[import-not-found]
import ctypes
import functools
import signal
import sys
from collections.abc import Callable
from signal import SIGTERM
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.core.interrupts import suppress
from otelhooks.core.unpatched import at_fork
from otelhooks.runtime import exits, threads
from otelhooks.runtime.changes import SIGNAL_CALL, SIGTERM_HANDLER
from otelhooks.runtime.wakeups import SignalListener

_address_of_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(
    ("PyOS_getsig", ctypes.pythonapi)
)
"""The address of a signal's C handler, or None for the default action.

Unlike `signal.getsignal`, it knows of a handler that C code has set.
"""


class _LooksLikeDefault(int):
    """A handler that equals 0, so that `signal.getsignal` reports SIG_DFL.

    Many programs set a handler of their own only if they find the default.
    """

    handle: Callable[[int], None]

    def __call__(self, number: int, frame: object) -> None:
        self.handle(number)


class SigtermHandler:
    """Flushes and then dies of SIGTERM, unless the program has a handler of its own."""

    def __init__(self, leaver: exits.Leaver) -> None:
        self._handler = _LooksLikeDefault(0)
        self._handler.handle = functools.partial(exits.flush_and_die, leaver)
        self._address = None
        self._listener = SignalListener(self._is_in_charge, self._handler.handle)
        self._held: list[int] = []
        # Not a Python function, which Ctrl-C could interrupt with the signal still blocked.
        release = functools.partial(_signal.pthread_sigmask, signal.SIG_UNBLOCK, self._held)
        at_fork(before=self._hold, after_in_child=self._after_fork)
        at_fork(after_in_parent=release, after_in_child=release)

    @contained
    def prepare(self) -> None:
        """Set the handler now: the first event may come from a thread, which can't set one."""
        if not _is_worker():
            self._set()

    @contained
    def take_charge(self) -> bool:
        """Set the handler, as there is now data to flush. False means: retry in the main thread."""
        if not SIGNAL_CALL.is_made:
            SIGNAL_CALL.replace(signal, "signal", self._wrap_signal(signal.signal))
        self._set()
        return self._is_in_charge() or _address_of_handler(SIGTERM) is not None

    def _wrap_signal(self, set_handler: Callable[[int, Any], Any]) -> Callable[[int, Any], Any]:
        """Wrap `signal.signal`, to set our handler again when the default is restored.

        A server such as uvicorn handles SIGTERM, restores the default and then signals itself.
        """

        @functools.wraps(set_handler)
        def set_and_notice(signalnum: int, handler: Any) -> Any:
            previous = set_handler(signalnum, handler)
            if signalnum == SIGTERM and SIGNAL_CALL.is_made:
                contained(self._set)()
            return previous

        return set_and_notice

    def _set(self) -> None:
        if _address_of_handler(SIGTERM) is None:
            with suppress(ValueError):  # This is not the main thread.
                _signal.signal(SIGTERM, self._handler)
                self._address = _address_of_handler(SIGTERM)
                if not SIGTERM_HANDLER.is_made:
                    SIGTERM_HANDLER.undone_by(self._unset)
        if _is_worker() and threads.is_main_thread():
            self._listener.update()

    def _unset(self) -> None:
        if self._is_in_charge():
            with suppress(ValueError):
                _signal.signal(SIGTERM, _signal.SIG_DFL)

    def _is_in_charge(self) -> bool:
        is_ours = _signal.getsignal(SIGTERM) is self._handler
        return is_ours and _address_of_handler(SIGTERM) == self._address

    def _hold(self) -> None:
        """Block SIGTERM during a fork: Python would forget one that reaches the child at once."""
        is_blocked = SIGTERM in _signal.pthread_sigmask(signal.SIG_BLOCK, ())
        self._held[:] = [SIGTERM] if self._is_in_charge() and not is_blocked else []
        _signal.pthread_sigmask(signal.SIG_BLOCK, self._held)

    @contained
    def _after_fork(self) -> None:
        self._listener.forget()
        SIGNAL_CALL.undo()
        self._unset()


def _is_worker() -> bool:
    """Whether this is a `multiprocessing` worker, whose parent hangs if SIGTERM is missed."""
    modules = (sys.modules.get(f"{name}.process") for name in ("multiprocessing", "multiprocess"))
    return any(
        # A spawned worker imports the script before it is told of its parent.
        module.parent_process() or hasattr(module.current_process(), "_inheriting")
        for module in modules
        if module is not None
    )
