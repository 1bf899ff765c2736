"""Forks while another thread is importing the module that the argument names."""

import os
import sys
import threading

loading, forked = threading.Event(), threading.Event()


def pause(event, args):
    if event == "import" and args[0] == sys.argv[1] and not loading.is_set():
        loading.set()
        forked.wait()


def fire(number):
    import otelhooks

    otelhooks.fire_hook("a.b", {"number": number})


sys.addaudithook(pause)
threading.Thread(target=fire, args=[0]).start()
loading.wait()
if os.fork() == 0:
    fire(1)
    os._exit(0)
forked.set()
assert os.wait()[1] == 0
