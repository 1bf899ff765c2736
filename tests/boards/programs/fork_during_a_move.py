"""Forks while another thread is inside our code, and moves a task in the child."""

import os
import threading

import otelhooks

inside, forked = threading.Event(), threading.Event()


class Slow(str):
    def lower(self):  # We call this with the board's records locked.
        inside.set(), forked.wait()
        return self


class Board:
    def __init__(self):
        self.tasks = {1: "todo", 2: "todo"}

    def get_task(self, task_id):
        return self.tasks[task_id]

    def move_task(self, task_id):
        self.tasks[task_id] = "doing"


otelhooks.patch_kanban(Board, exclusive=True, done=Slow("done"))
board = Board()
threading.Thread(target=board.move_task, args=[1]).start()
inside.wait()
if os.fork() == 0:
    forked.set()
    otelhooks.add_hook("kanban_task_moved", lambda event: print(event.task_id))
    board.move_task(2)
    os._exit(0)
os.wait(), forked.set()
