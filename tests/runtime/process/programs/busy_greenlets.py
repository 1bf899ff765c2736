"""Patches itself with gevent or eventlet, and fires from threads and a child until SIGTERM."""

# ruff: noqa: E402  The patch must come before the other imports.
import sys

library, fires_early = sys.argv[1], sys.argv[2] == "True"
if fires_early:
    import otelhooks

    otelhooks.fire_hook("a.early")
if library == "gevent":
    from gevent import monkey

    monkey.patch_all()
else:
    import eventlet

    eventlet.monkey_patch()

import os
import signal
import subprocess
import threading
import time

import otelhooks

# isort: split
from urllib3.util.ssl_ import create_urllib3_context

otelhooks.add_hook("a.b", lambda event: time.sleep(0.11 if event.number == 0 else 0))


def fire(first):
    for number in range(first, first + 10):
        otelhooks.fire_hook("a.b", {"number": number})


threads = [threading.Thread(target=fire, args=[first]) for first in (0, 10, 20)]
[thread.start() for thread in threads]
subprocess.run(["echo", "a child"])
[thread.join() for thread in threads]
if os.fork() == 0:
    fire(30)
    os._exit(0)
os.wait()
print(type(create_urllib3_context()).__name__, otelhooks.flush(), threading.active_count())
fire(40)
signal.raise_signal(signal.SIGTERM)
