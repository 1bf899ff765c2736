"""Jobs whose ending huey decides by itself."""

from huey import CancelExecution
from huey_setup import huey, request, work


def task(name, function=print, **options):
    return huey.task(name=name, **options)(lambda: function())


def interrupt():
    raise KeyboardInterrupt


@huey.pre_execute()
def gate(task):
    if task.name == "vetoed":
        raise CancelExecution


huey.signal()(lambda signal, task, *_: print(task.name, signal))
huey.lock_task("held").acquire()
with request:
    task("expired", expires=-1)()
    task("vetoed")()
    task("locked", huey.lock_task("held")(print))()
    task("interrupted", interrupt)()
    task("unstorable", lambda: (n for n in ()))()
    (absent := task("absent"))()
absent.unregister()
print(len(huey.pending()))
work()
