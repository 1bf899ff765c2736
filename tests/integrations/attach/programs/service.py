"""A program that knows nothing of otelhooks. It runs each line of its input, and prints the value.

It keeps busy between lines, but for before the first and after "block", when it waits in a read.
"""

import atexit
import logging
import os
import select
import signal
import sys
import threading
import time
import warnings

import blinker

saved = blinker.signal("saved")


@saved.connect
def audit(sender, seconds=0.0, error=None):
    time.sleep(seconds)
    if error:
        raise KeyError(error)


def save(times=1, **how):
    for _ in range(times):
        saved.send("order", **how)


def state():
    """All that attach must give back."""
    api = sys.modules.get("opentelemetry.trace")
    packages = ("blinker", "django", "flask", "os", "signal", "starlette", "threading")
    modules = {n: m for n, m in list(sys.modules.items()) if n.partition(".")[0] in packages}
    classes = [v for m in modules.values() for v in vars(m).values() if type(v) is type]
    return {
        "functions": {
            (owner, name): value
            for owner in (*modules.values(), *classes)
            for name, value in vars(owner).items()
            if callable(value)
        },
        "threads": (sorted(os.listdir("/proc/self/task")), threading.enumerate()),
        "descriptors": sorted(os.listdir("/proc/self/fd")),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "blocked signals": signal.pthread_sigmask(signal.SIG_BLOCK, ()),
        "import hooks": (list(sys.meta_path), list(sys.path_hooks), list(sys.path)),
        "logging": (list(logging.root.handlers), logging.root.level, logging.root.manager.disable),
        "warnings": list(warnings.filters),
        "environment": dict(os.environ),
        "providers": (api and api._TRACER_PROVIDER),
        "tracing": (sys.gettrace(), sys.getprofile()),
    }


def changes():
    now = state()
    now["functions"] = {key: now["functions"].get(key) for key in before["functions"]}
    return [part for part in before if now[part] != before[part]]


def remember():
    before.update(state())


def until(holds):
    while not holds():
        time.sleep(0.01)


def is_alone():
    return len(os.listdir("/proc/self/task")) == 1


def in_a_child(work, ending=os._exit):
    if (pid := os.fork()) == 0:
        work()
        ending(0)
    return os.waitpid(pid, 0)[1]


def spin():
    while not select.select([sys.stdin], [], [], 0.01)[0]:
        pass


before = {}
atexit.register(print, "ended")
logging.basicConfig(level=logging.DEBUG)
logging.getLogger("asyncio").setLevel(logging.INFO)
remember()
print("ready")
for line in sys.stdin:
    if line == "block\n":
        print("blocked")
        continue
    print(repr(eval(line)))
    spin()
