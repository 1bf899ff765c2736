"""Hears of a signal in a thread, for when the main thread is in a call that goes on regardless.

Python writes each signal to one wake-up descriptor. We borrow it while the program has none.
"""

import _thread
import functools
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.telemetry.process.threads import without_signals

_NONE = -1
_set_wakeup_fd = signal.set_wakeup_fd


class SignalListener:
    """A thread that reads signal numbers from the wake-up descriptor, and passes them to `hear`."""

    def __init__(self, is_wanted: Callable[[], bool], hear: Callable[[int], object]) -> None:
        self._is_wanted, self._hear = is_wanted, hear
        self._reader: socket.socket | None = None
        self._writer = self._parents = _NONE
        os.register_at_fork(after_in_child=self._forget)

    @contained
    def start(self) -> None:
        if self._reader is not None or threading.current_thread() is not threading.main_thread():
            return
        try:
            self._writer, end = map(_out_of_the_way, socket.socketpair())  # Pipes stall gevent.
        except OSError:  # There are no descriptors to spare.
            return
        self._reader = reader = socket.socket(fileno=end)
        reader.setblocking(True)
        os.set_blocking(self._writer, False)
        # Not through `threading`, since some programs join every thread that it lists.
        without_signals(lambda: _thread.start_new_thread(self._listen, (reader,)))
        _swap(self._parents, _NONE)

        @functools.wraps(_set_wakeup_fd)
        def set_wakeup_fd(fd: int, /, **options: Any) -> int:
            previous = _set_wakeup_fd(fd, **options)
            if fd == _NONE:
                self.update()
            return _NONE if previous == self._writer else previous  # Trio warns of any other.

        signal.set_wakeup_fd = set_wakeup_fd
        self.update()

    @contained
    def update(self) -> None:
        """Call it in the main thread when `is_wanted` may have changed."""
        if self._reader is None:
            return
        if self._is_wanted():
            _swap(_NONE, self._writer)
        else:
            _swap(self._writer, _NONE)

    def _listen(self, reader: socket.socket) -> None:
        with suppress(OSError):  # Here and below, the program may have closed any descriptor.
            while heard := reader.recv(1):
                if self._is_wanted():
                    self._hear(heard[0])

    @contained
    def _forget(self) -> None:
        self._parents = _swap(self._writer, _NONE)
        if self._reader is not None:
            for descriptor in (self._reader.detach(), self._writer):
                with suppress(OSError):
                    os.close(descriptor)
            self._reader, self._writer = None, _NONE


def _out_of_the_way(end: socket.socket) -> int:
    """Move it to a high descriptor number.

    A program that closes all descriptors would reuse a low one, and get signals in its file.
    """
    import fcntl

    with end:
        return fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, min(os.sysconf("SC_OPEN_MAX"), 1024) - 32)


def _swap(old: int, new: int) -> int:
    """Set `new` if `old` is set, and return what was. The only way to look is to set it."""
    with suppress(OSError, ValueError):
        found = _set_wakeup_fd(new, warn_on_full_buffer=False)
        if found != old:
            _set_wakeup_fd(found, warn_on_full_buffer=False)
        return found
    return _NONE
