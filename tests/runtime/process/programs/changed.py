"""`show` prints what has changed in the process since this was imported.

It looks at whole modules and classes, so it also finds a change that our list has missed.
"""

import _signal
import asyncio  # noqa: F401  What importing it changes is not ours.
import atexit
import concurrent.futures.thread
import multiprocessing.process
import os
import signal
import sys
import threading
import warnings

from opentelemetry import trace

OWNERS = [
    *(os, signal, threading, threading.Thread, concurrent.futures.ThreadPoolExecutor),
    *(multiprocessing.process.BaseProcess, trace.ProxyTracer),
]
callbacks = []


def spy_on(module, name):  # Python has no way to list these callbacks.
    original = getattr(module, name)

    def register(*args, **kwargs):
        if sys._getframe(1).f_globals["__name__"].startswith("otelhooks"):
            callbacks.append(name)
        return original(*args, **kwargs)

    setattr(module, name, register)


spy_on(os, "register_at_fork")
spy_on(atexit, "register")


def look():
    found = {(name, owner): value for owner in OWNERS for name, value in vars(owner).items()}
    found["SIGTERM", None] = type(_signal.getsignal(signal.SIGTERM))
    found["meta_path", None], found["settrace", None] = len(sys.meta_path), sys.gettrace()
    # Importing the SDK adds filters for its own warnings.
    found["filters", None] = sum("opentelemetry" not in str(f) for f in warnings.filters)
    return found | {(name, None): None for name in (*os.environ, *callbacks)}


def show():
    print(*sorted(key[0] for key, value in look().items() if before.get(key, 0) is not value))


before = look()
