"""Something makes moving a task slow, sometimes.

otelhooks run --out recording examples/slow_subscriber.py
otelhooks report recording
"""

import time
from contextlib import suppress
from functools import lru_cache

from otelhooks import HookDenied, HookResult, add_hook, operation, patch_kanban, tool


class Board:
    def __init__(self):
        self.statuses = {}

    def get_task(self, task_id):
        return self.statuses.get(task_id)

    def create_task(self, task_id):
        self.statuses[task_id] = "todo"

    def move_task(self, task_id, status):
        self.statuses[task_id] = status


patch_kanban(Board)
board = Board()


@lru_cache
def owner_of(project):
    time.sleep(0.3)  # Stands for a directory server.
    return f"the {project} team"


@add_hook("kanban_task_*")
def audit(event):
    time.sleep(0.001)


@add_hook("kanban_task_moved")
def notify_owner(event):
    owner_of(event.task_id.partition("-")[0])


@add_hook("before_tool", matcher="move")
def needs_review(call):
    if call.tool_input["status"] == "done" and board.get_task(call.tool_input["task"]) != "review":
        return HookResult.deny("it has not been reviewed")
    return None


@tool
def move(task, status):
    board.move_task(task, status)


if __name__ == "__main__":
    tasks = [f"{project}-{number}" for project in ("web", "api") for number in range(1, 5)]
    for task in tasks:
        board.create_task(task)
    for task in tasks:
        steps = ["doing", "done"] if task.endswith("4") else ["doing", "review", "done"]
        with operation("job", name="deliver"), operation("agent", name="worker"):
            for status in steps:
                with operation("llm", model="scripted"):
                    time.sleep(0.03)
                with suppress(HookDenied):
                    move(task, status)
