"""Stands in for SIGTERM's default action, to flush first.

The default action never fails, but a Python handler can miss its signal. Whoever sent it may then
wait for ever, as `multiprocessing` does.
"""

import functools
import os
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from otelhooks.core.faults import contained
from otelhooks.telemetry.process import exits
from otelhooks.telemetry.process.threads import blocking
from otelhooks.telemetry.process.wakeups import SignalListener

R = TypeVar("R")
WhenImported = Callable[[str, Callable[[], object]], object]

_get_handler, _set_handler = signal.getsignal, signal.signal


class SigtermHandler:
    """Flushes and then dies of SIGTERM, unless the program has a handler of its own."""

    def __init__(self, flush: exits.Flush) -> None:
        self._flush = flush
        self._listener = SignalListener(self._is_in_charge, self._hear)

    def install(self, when_imported: WhenImported) -> None:
        self._pass_for_the_default()
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and _get_handler(signal.SIGTERM) is signal.SIG_DFL:
            _set_handler(signal.SIGTERM, self._handle)
        os.fork, os.forkpty = self._holding(os.fork), self._holding(os.forkpty)
        for module in ("multiprocessing.process", "multiprocess.process"):
            when_imported(module, functools.partial(self._listen_in_workers, module))

    def _is_in_charge(self) -> bool:
        return _get_handler(signal.SIGTERM) == self._handle

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self._is_in_charge():  # Else the program's handler is calling "the previous one".
            exits.flush_and_die(self._flush, number)

    def _hear(self, number: int) -> None:
        if number == signal.SIGTERM:
            exits.flush_and_die(self._flush, number)

    def _pass_for_the_default(self) -> None:
        """Make `signal` report our handler as SIG_DFL. Many programs set theirs only if it is."""

        def disguised(handler: Any) -> Any:
            return signal.SIG_DFL if handler == self._handle else handler

        @functools.wraps(_get_handler)
        def get_handler(signalnum: int) -> Any:
            return disguised(_get_handler(signalnum))

        @functools.wraps(_set_handler)
        def set_handler(signalnum: int, handler: Any) -> Any:
            if signalnum != signal.SIGTERM:
                return _set_handler(signalnum, handler)
            ours = handler is signal.SIG_DFL
            previous = _set_handler(signalnum, self._handle if ours else handler)
            self._listener.update()
            return disguised(previous)

        signal.getsignal, signal.signal = get_handler, set_handler

    def _holding(self, fork: Callable[[], R]) -> Callable[[], R]:
        """Block SIGTERM for the length of a fork.

        Python forgets a signal that reaches a child at once, and one that comes before the
        at-fork hooks have finished would make the child send its parent's queues.
        """

        @functools.wraps(fork)
        def hold_and_fork() -> R:
            return blocking([signal.SIGTERM], fork) if self._is_in_charge() else fork()

        return hold_and_fork

    @contained
    def _listen_in_workers(self, module: str) -> None:
        """Listen only in workers: it takes a thread and a socket, and a daemon may close that."""
        process = sys.modules[module]
        bootstrap = process.BaseProcess._bootstrap

        @functools.wraps(bootstrap)
        def listen_and_bootstrap(*args: Any, **kwargs: Any) -> Any:
            self._listener.start()
            return bootstrap(*args, **kwargs)

        process.BaseProcess._bootstrap = listen_and_bootstrap
        if process.parent_process() is not None:
            self._listener.start()
