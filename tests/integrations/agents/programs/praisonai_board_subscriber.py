import os

from praisonai_bot.kanban.sqlite_store import SQLiteKanbanStore
from praisonaiagents.background.job_manager import BackgroundJobManager
from praisonaiagents.hooks import add_hook

os.environ["PRAISONAI_KANBAN_DB"] = f"board-{os.getpid()}.db"


def note(event):
    about = getattr(event, "task_id", None) or event.status
    print(event.event_name, about, getattr(event, "to_status", ""), "|", sorted(event.extra))


for event in ("created", "moved", "claimed", "done"):
    add_hook(f"kanban_task_{event}", note)
add_hook("job_completed", note)

board = SQLiteKanbanStore()
board.create_task({"id": "a", "title": "private", "status": "ready"})
board.create_task({"id": "b", "title": "private"})
board.add_link("a", "b")
board.claim_task("a", "worker")
board.move_task("a", "done")
board.update_task("b", {"status": "review"})
jobs = BackgroundJobManager()
jobs.get_result(jobs.start_job(lambda: 1))
jobs.shutdown(wait=True)
