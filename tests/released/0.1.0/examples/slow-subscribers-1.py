import time
from concurrent.futures import ThreadPoolExecutor

from otelhooks import add_hook, fire_hook

lookups = ThreadPoolExecutor(1)


def owner_of(project):
    time.sleep(0.3)
    print("notified")


@add_hook("kanban_task_moved")
def notify_owner(event):
    lookups.submit(owner_of, event.task_id.partition("-")[0])


fire_hook("kanban_task_moved", {"task_id": "web-1"})
print("moved")
