"""A program on PraisonAI's kanban store, job manager and hooks. It never imports otelhooks.

otelhooks run examples/board_and_jobs.py
"""

import os
import tempfile
import time
from functools import partial

os.environ["PRAISONAI_TELEMETRY_DISABLED"] = "true"

from praisonai_bot.kanban.sqlite_store import SQLiteKanbanStore
from praisonaiagents.background.job_manager import BackgroundJobManager
from praisonaiagents.hooks import add_hook


@add_hook("kanban_task_moved")
def print_move(event):
    print(f"{event.task_id}: {event.from_status} -> {event.to_status}")


@add_hook("kanban_task_done")
def notify_chat(event):
    time.sleep(0.25)  # Stands for a webhook that answers slowly.


def work_on(board, task_id):
    board.claim_task(task_id, "worker-1")
    if task_id == "publish":
        board.record_failure(task_id, error="the site is down")
        raise ConnectionError("the site is down")
    board.move_task(task_id, "done")


def main():
    board = SQLiteKanbanStore()
    board.create_task({"id": "draft", "title": "Draft the launch post", "status": "ready"})
    board.create_task({"id": "publish", "title": "Publish it", "max_retries": 1})
    board.add_link("draft", "publish")  # Finishing one makes the other ready.

    jobs = BackgroundJobManager(max_workers=1)
    for task_id in ("draft", "publish"):
        job_id = jobs.start_job(partial(work_on, board, task_id))
        try:
            jobs.get_result(job_id)
        except ConnectionError as error:
            print(f"{task_id} failed: {error}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PRAISONAI_KANBAN_DB"] = os.path.join(folder, "board.db")
        main()
