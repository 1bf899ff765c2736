"""Boards that other people wrote, checked against their own records."""

import json

from tests.support.boards import replay


def board_after(programs, receiver, source, *flags):
    programs.use("boards")
    done = programs.run(source, *flags, env=receiver.env)
    assert "otelhooks:" not in done.stderr
    events = sorted(receiver.events("kanban_"), key=lambda event: event.at)
    blank = {"from_status": None, "to_status": None}
    board = replay((event.name, {**blank, **event.data}) for event in events)
    assert {str(task): status for task, status in board.items()} == json.loads(done.stdout)
    return len(events)


def test_kanban_tui_by_its_table(programs, receiver):
    source = """
        import json, sqlite3
        from kanban_tui.backends.sqlite.backend import SqliteBackend
        from kanban_tui.config import SqliteBackendSettings

        backend = SqliteBackend(SqliteBackendSettings(database_path="board.db"))
        doomed = backend.create_new_board("doomed", ":bug:")
        backend.create_new_task("goes with its board", "", 1)
        backend.create_new_board("kept", ":bug:")
        backend.delete_board(doomed.board_id)
        task = backend.create_new_task("moves", "", 5)
        task.column = 6
        backend.update_task_status(task)
        rows = sqlite3.connect("board.db").execute('SELECT task_id, "column" FROM tasks')
        print(json.dumps({task: str(column) for task, column in rows}))
    """
    assert board_after(programs, receiver, source, "--kanban-table", "tasks") == 4


def test_daikanban_is_heard_through_its_methods(programs, receiver):
    rule = 'target = "daikanban.board:Board"\nlist = "tasks"\nmove = "apply_status_action"'
    programs.write(f"[[kanban]]\n{rule}", "otelhooks.toml")
    source = """
        import json
        from daikanban.board import Board
        from daikanban.model import Task, TaskStatusAction

        board = Board(name="work")
        board.create_task(Task(name="cleared"))
        board.clear()
        board.apply_status_action(board.create_task(Task(name="begun")), TaskStatusAction.start)
        print(json.dumps({number: task.status.value for number, task in board.tasks.items()}))
    """
    assert board_after(programs, receiver, source) == 4
