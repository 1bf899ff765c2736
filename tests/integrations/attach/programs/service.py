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
import traceback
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


def functions():
    """Those of every module and class, by the owner's id and the name. Classes count as such."""
    owners = {id(each): each for each in sys.modules.copy().values() if type(each) is type(sys)}
    classes = [object]
    while classes:
        if id(cls := classes.pop()) not in owners:
            owners[id(cls)] = cls
            classes += type.__subclasses__(cls)
    return {key: (owner, functions_of(owner)) for key, owner in owners.items()}


def functions_of(owner):
    found = dict(vars(owner)).items()
    return {name: each for name, each in found if callable(each) or hasattr(type(each), "__get__")}


def changed_functions():
    """A module may gain one, as it loads a part of itself at first use. A class may not."""
    return [
        f"{owner.__name__}.{name}"
        for owner, then in remembered.values()
        for now in [functions_of(owner)]
        for name in ({*then, *now} if isinstance(owner, type) else then)
        if then.get(name) is not now.get(name)
    ]


def state():
    """All else that attach must give back."""
    api = sys.modules.get("opentelemetry.trace")
    return {
        "threads": (sorted(os.listdir("/proc/self/task")), threading.enumerate()),
        "descriptors": sorted(os.listdir("/proc/self/fd")),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "blocked signals": signal.pthread_sigmask(signal.SIG_BLOCK, ()),
        "import hooks": (
            id(sys.meta_path),
            list(sys.meta_path),
            list(sys.path_hooks),
            list(sys.path),
        ),
        "logging": (list(logging.root.handlers), logging.root.level, logging.root.manager.disable),
        "warnings": list(warnings.filters),
        "environment": dict(os.environ),
        "providers": (api and api._TRACER_PROVIDER),
        "tracing": (sys.gettrace(), sys.getprofile()),
    }


def changes():
    now = state()
    return changed_functions() + [part for part in before if now[part] != before[part]]


def remember():
    before.update(state())
    remembered.update(functions())


def until(holds):
    while not holds():
        time.sleep(0.01)


def is_alone():
    return len(os.listdir("/proc/self/task")) == 1


def is_sleeping_in(function):
    stacks = map(traceback.walk_stack, sys._current_frames().values())
    return any({function, "sleep"} <= {f.f_code.co_name for f, _ in stack} for stack in stacks)


def in_a_child(work, ending=os._exit):
    if (pid := os.fork()) == 0:
        work()
        ending(0)
    return os.waitpid(pid, 0)[1]


def become_a_daemon():
    if os.fork():
        os._exit(0)
    os.closerange(3, 1024)


def spin():
    while not select.select([sys.stdin], [], [], 0.01)[0]:
        pass


before, remembered = {}, {}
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
