"""What patching adds to moving a task."""

import itertools
import os
import tempfile

os.environ["PRAISONAI_TELEMETRY_DISABLED"] = "true"

from praisonai_bot.kanban.sqlite_store import SQLiteKanbanStore

import otelhooks
from benchmarks.timing import best, compare, per_call, show
from otelhooks import settings
from otelhooks.loading.loader import loader


def mover(board):
    statuses = itertools.cycle(["ready", "review"])
    return lambda: board.move_task("t0", next(statuses))


def praisonai(folder, tasks):
    os.environ["PRAISONAI_KANBAN_DB"] = os.path.join(folder, f"{tasks}.db")
    board = SQLiteKanbanStore()
    for number in range(tasks):
        board.create_task({"id": f"t{number}", "title": "A task"})
    return mover(board)


def in_memory(tasks):
    class Board:
        def __init__(self):
            self.statuses = {f"t{number}": "todo" for number in range(tasks)}

        def get_task(self, task_id):
            return self.statuses[task_id]

        def list_tasks(self):
            return self.statuses

        def move_task(self, task_id, status):
            self.statuses[task_id] = status

    otelhooks.patch_kanban(Board)
    return mover(Board())


def main():
    heard = []
    otelhooks.add_hook("kanban_task_moved", heard.append)
    with tempfile.TemporaryDirectory() as folder:
        move = praisonai(folder, 1)

        def moving(patched):
            loader.switch_on(settings.load({"disable": [] if patched else ["praisonai"]}))
            heard.clear()
            seconds = per_call(move, 50)
            assert len(heard) == (50 if patched else 0)
            return seconds

        plain, patched = best(lambda: moving(False), lambda: moving(True))
        show("move_task on PraisonAI's store, one subscriber", patched, "unpatched", plain, 1.5)
        compare("  on a board of 1,000 tasks", praisonai(folder, 1000), "one task", move, 50)
    compare("A patched dict of 100,000 tasks", in_memory(100_000), "one task", in_memory(1), 1000)


if __name__ == "__main__":
    main()
