"""Replaces SIGTERM's default action with one that flushes first.

Python runs a handler only in the main thread, between calls. To notice the signal during a C call
too, we ask Linux to remove the handler as it delivers the signal, and a thread watches for that.
This needs no wake-up descriptor, of which Python has one, and which event loops take.

`faulthandler.register` could tell us too, but on 3.11 and 3.12 it can crash in running code.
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
from otelhooks.runtime.process import exits, halting, threads
from otelhooks.runtime.process.changes import SIGTERM_HANDLER

_LOOK_EVERY = 0.2
_SA_ONSTACK, _SA_RESETHAND = 0x08000000, 0x80000000
_OUR_MARK = 1 << 15
"""In the action's mask, the bit of SIGSTKFLT, which Linux never sends."""

_c = ctypes.PyDLL(None)
_address_of_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", _c))
"""The address of a signal's C handler, or None for the default action.

Unlike `signal.getsignal`, it knows of a handler that C code has set.
"""


class _SigAction(ctypes.Structure):
    """Linux's `struct sigaction`."""

    _fields_ = (
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_ulong * (128 // ctypes.sizeof(ctypes.c_ulong))),
        ("flags", ctypes.c_uint),
        ("rest", ctypes.c_char * 64),
    )


class _LooksLikeDefault(int):
    """A handler that equals 0, so that `signal.getsignal` reports SIG_DFL.

    Many programs set a handler of their own only if they find the default.
    """

    handle: Callable[[], None]

    def __call__(self, number: int, frame: object) -> None:
        self.handle()


class _InMainThread:
    """Does `work` when the main thread next runs Python code, as if it were a signal handler.

    Python calls a C function there. `PyObject_IsTrue` is one that calls us, and passes errors on.
    """

    def __init__(self, work: Callable[[], object]) -> None:
        self._work = work

    def __call__(self) -> None:
        if _c.PyInterpreterState_Get() == _c.PyInterpreterState_Main():
            _c.Py_AddPendingCall(_c.PyObject_IsTrue, ctypes.py_object(self))

    def __bool__(self) -> bool:
        self._work()
        return False


class SigtermHandler:
    """Flushes and then dies of SIGTERM, unless the program has a handler of its own.

    No Python code runs while a C call holds the GIL, and the default action is then the only one
    that works. So that stays in force until there is something to flush.
    """

    def __init__(self, flusher: exits.ExitFlusher) -> None:
        self._flusher, self._handler = flusher, _LooksLikeDefault(0)
        self._handler.handle = self._handle
        self._address, self._set_later = None, _InMainThread(self._set)
        self._has_data = self._is_watched = self._was_handled = False
        self._held: list[int] = []
        # Not a Python function, which Ctrl-C could interrupt with the signal still blocked.
        release = functools.partial(_signal.pthread_sigmask, signal.SIG_UNBLOCK, self._held)
        at_fork(before=self._hold, after_in_child=self._after_fork)
        at_fork(after_in_parent=release, after_in_child=release)

    @contained
    def prepare(self) -> None:
        """Give Python the handler now. Only the main thread may, and it may never fire an event."""
        if not SIGTERM_HANDLER.is_made:
            SIGTERM_HANDLER.replace(signal, "signal", self._wrap_signal(signal.signal))
            SIGTERM_HANDLER.undone_by(self._remove)
        self._set()

    def take_charge(self) -> None:
        """Put the handler in force, from any thread: there is now something to flush."""
        self._has_data = True
        self.prepare()

    def _wrap_signal(self, set_handler: Callable[[int, Any], Any]) -> Callable[[int, Any], Any]:
        """Wrap `signal.signal`, to set our handler again when the default is restored.

        A server such as uvicorn handles SIGTERM, restores the default and then signals itself.
        """

        @functools.wraps(set_handler)
        def set_and_notice(signalnum: int, handler: Any) -> Any:
            previous = set_handler(signalnum, handler)
            if signalnum == SIGTERM:
                self._set()
            return previous

        return set_and_notice

    @contained
    def _set(self) -> None:
        if not SIGTERM_HANDLER.is_made or _address_of_handler(SIGTERM) is not None:
            return
        self._was_handled = False
        if threads.is_main_thread():
            _signal.signal(SIGTERM, self._handler)
            self._address = _address_of_handler(SIGTERM)
        elif _signal.getsignal(SIGTERM) is not self._handler:
            self._set_later()
            return
        _set_address(self._address if self._has_data else None)
        # Python sets SA_ONSTACK. If we don't find it, the structure isn't the one that we know.
        if self._has_data and sys.platform == "linux" and (action := _action()).flags & _SA_ONSTACK:
            action.flags |= _SA_RESETHAND
            action.mask[0] = _OUR_MARK
            _c.sigaction(SIGTERM, ctypes.byref(action), None)
            self._is_watched = self._is_watched or threads.start(self._watch)

    def _watch(self) -> None:
        while self._has_data:
            threads.sleep(_LOOK_EVERY)
            # Delivery leaves our mask. Code that sets a handler, or the default, sets its own.
            action = _action()
            if not action.handler and action.mask[0] == _OUR_MARK:
                self._was_handled = _signal.getsignal(SIGTERM) is self._handler
            if self._was_handled:
                self._handle()
                self._was_handled = False  # The signal was ignored.
        self._is_watched = False

    def _handle(self) -> None:
        """Both threads come here: the main one to stop working, and ours to keep the deadline."""
        _set_address(self._address)  # So that a second SIGTERM doesn't cut the flush short.
        self._was_handled = True
        contained(halting.halt)()
        exits.flush_and_die(self._flusher, SIGTERM)
        halting.resume()

    def _is_in_charge(self) -> bool:
        is_ours = _signal.getsignal(SIGTERM) is self._handler
        return is_ours and _address_of_handler(SIGTERM) == self._address

    def _step_down(self) -> None:
        self._has_data = False
        if self._is_in_charge():
            _set_address(None)

    def _remove(self) -> None:
        self._step_down()
        if _signal.getsignal(SIGTERM) is self._handler and _address_of_handler(SIGTERM) is None:
            with suppress(ValueError):  # This is not the main thread.
                _signal.signal(SIGTERM, _signal.SIG_DFL)

    def _hold(self) -> None:
        """Block SIGTERM during a fork: Python would forget one that reaches the child at once."""
        is_blocked = SIGTERM in _signal.pthread_sigmask(signal.SIG_BLOCK, ())
        self._held[:] = [SIGTERM] if self._is_in_charge() and not is_blocked else []
        _signal.pthread_sigmask(signal.SIG_BLOCK, self._held)

    def _after_fork(self) -> None:
        self._is_watched = self._was_handled = False
        self._step_down()


def _action() -> _SigAction:
    action = _SigAction()
    _c.sigaction(SIGTERM, None, ctypes.byref(action))
    return action


def _set_address(address: int | None) -> None:
    _c.PyOS_setsig(SIGTERM, ctypes.c_void_p(address))
