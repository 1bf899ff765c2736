from otelhooks import add_hook, patch_kanban


class Board:
    def __init__(self):
        self.tasks = {}

    def get_task(self, task_id):
        return self.tasks.get(task_id)

    def create_task(self, task_id):
        self.tasks[task_id] = {"status": "todo"}

    def move_task(self, task_id, status):
        self.tasks[task_id]["status"] = status.lower()


patch_kanban(Board)
add_hook("kanban_task_*", lambda e: print(e.event_name, e.from_status, e.to_status))

board = Board()
board.create_task("t1")
board.move_task("t1", "DONE")
board.move_task("t1", "done")  # Changes nothing, so announces nothing.
