"""Our own threads, which leave signals to the program's."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def start_daemon(name: str, work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, name=f"otelhooks {name}", daemon=True)
    with signals_blocked():
        thread.start()
    return thread


@contextmanager
def signals_blocked() -> Iterator[None]:
    """Threads started inside inherit this. Else they'd get the signals that the program blocks."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    crashes = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - crashes)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
