"""Notices SIGTERM in a thread, since Python runs no handler while a C call blocks the main one.

Python writes each signal to one wake-up descriptor. We borrow it while the program has none.
"""

import functools
import os
import signal
import socket
from collections.abc import Callable
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.core.interrupts import let_through, suppress
from otelhooks.runtime import threads
from otelhooks.runtime.changes import WAKEUP
from otelhooks.runtime.descriptors import out_of_the_way

_NONE = -1
_set_wakeup_fd = signal.set_wakeup_fd


class SignalListener:
    """A thread that reads signal numbers from the wake-up descriptor, and tells of SIGTERM."""

    def __init__(self, is_wanted: Callable[[], bool], hear: Callable[[int], object]) -> None:
        self._is_wanted, self._hear = is_wanted, hear
        self._reader = self._writer = self._inherited = _NONE

    @contained
    def update(self) -> None:
        """Call it in the main thread when `is_wanted` may have changed."""
        if not self._is_wanted():
            _swap(self._writer, _NONE)
        elif WAKEUP.is_made or self._start():
            _swap(_NONE, self._writer)

    def forget(self) -> None:
        """Close the descriptors in a forked child, which has inherited them but not the thread."""
        reader = self._reader
        WAKEUP.undo()
        _close(reader)
        self._inherited = _swap(_NONE, _NONE)

    def _start(self) -> bool:
        try:
            ends = [out_of_the_way(end).detach() for end in socket.socketpair()]
        except OSError as error:  # There are no descriptors to spare.
            let_through(error)
            return False
        self._reader, self._writer = ends
        os.set_blocking(self._reader, True)
        os.set_blocking(self._writer, False)
        threads.start(functools.partial(self._listen, self._reader))
        _swap(self._inherited, _NONE)  # An inherited descriptor would wake the parent's loop.

        @functools.wraps(_set_wakeup_fd)
        def set_wakeup_fd(fd: int, /, **options: Any) -> int:
            previous = _set_wakeup_fd(fd, **options)
            if fd == _NONE and WAKEUP.is_made:
                self.update()
            return _NONE if previous == self._writer else previous  # Trio warns of any other.

        WAKEUP.replace(signal, "set_wakeup_fd", set_wakeup_fd)
        WAKEUP.undone_by(self._stop)
        return True

    def _stop(self) -> None:
        _swap(self._writer, _NONE)
        _close(self._writer)  # The thread reads the end of its input, and closes its own.
        self._reader = self._writer = _NONE

    def _listen(self, reader: int) -> None:
        # Not `os.read`, which eventlet patches.
        with suppress(OSError), open(reader, "rb", buffering=0, closefd=False) as signals:
            while heard := signals.read(1):
                if heard[0] == signal.SIGTERM and self._is_wanted():
                    self._hear(signal.SIGTERM)
        _close(reader)


def _close(descriptor: int) -> None:
    with suppress(OSError):  # The program may have closed any descriptor.
        if descriptor != _NONE:
            os.close(descriptor)


def _swap(old: int, new: int) -> int:
    """Make `new` the wake-up descriptor if `old` is, and return the one that was.

    Python has no way to read the descriptor without setting it.
    """
    with suppress(OSError, ValueError):
        found = _set_wakeup_fd(new, warn_on_full_buffer=False)
        if found != old:
            _set_wakeup_fd(found, warn_on_full_buffer=False)
        return found
    return _NONE
