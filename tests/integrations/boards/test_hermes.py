import json
from pathlib import Path

import pytest

from tests.support.boards import replay
from tests.support.programs import packages

PROGRAMS = Path(__file__).with_name("programs")

PROGRAM = (PROGRAMS / "hermes_board.py").read_text()


def test_replaying_the_events_rebuilds_its_board(compare, programs, receiver):
    compare(PROGRAM, env={"PYTHONPATH": packages("hermes")})
    events = receiver.events()
    board = json.loads((programs.folder / "board.json").read_text())
    assert replay((event.name, event.data) for event in events) == board
    assert [e.data["to_status"] for e in receiver.events("kanban_task_moved")] == [
        *["running", "done", "ready"],
        *["todo", "ready", "blocked"],
    ]
    assert len(receiver.events("kanban_task_claimed")) == 1
    assert {event.data["board"] for event in events} == {"launch"}


def test_a_time_out_in_a_long_statement_reaches_the_program(compare):
    source = """
        import ctypes, os, signal
        os.environ["HERMES_HOME"] = os.path.abspath(f"hermes-{os.getpid()}")
        from functools import partial
        from hermes_cli import kanban_db as kb

        def time_out(number, frame):
            raise TimeoutError

        signal.signal(signal.SIGALRM, time_out)
        db = kb.connect()
        kb.create_task(db, title="private")
        # The signal comes from C code, and waits for the next Python code.
        kill = partial(ctypes.CDLL(None).kill, os.getpid(), signal.SIGALRM.value)
        db.create_function("alarm", 0, kill)
        try:
            with kb.write_txn(db):
                db.execute("UPDATE tasks SET status = 'review' WHERE alarm() = 0")
        except Exception as error:
            print(type(error).__name__)
    """
    assert compare(source, env={"PYTHONPATH": packages("hermes")}) == "TimeoutError\n"


@pytest.mark.parametrize("own", [False, True], ids=["hermes' connection", "the program's own"])
def test_a_first_write_leaves_a_select_running(programs, receiver, own):
    source = f"""
        import os, sqlite3
        os.environ["HERMES_HOME"] = os.path.abspath(f"hermes-{{os.getpid()}}")
        from hermes_cli import kanban_db as kb

        for title in "abc":
            task = kb.create_task(kb.connect(), title=title)
        db = sqlite3.connect(kb.kanban_db_path(), isolation_level=None) if {own} else kb.connect()
        rows = db.execute("SELECT id FROM tasks UNION ALL SELECT id FROM task_events")
        with kb.write_txn(db):
            db.execute("UPDATE tasks SET status = 'review' WHERE id = ?", [task])
        print(len(rows.fetchall()), db.execute("SELECT total_changes()").fetchone()[0])
    """
    done = programs.run(source, env={"PYTHONPATH": packages("hermes"), **receiver.env})
    assert done.stdout == "6 1\n"
    assert len(receiver.events("kanban_task_moved")) == (0 if own else 1)
    assert receiver.dropped() == ({("delivery", "unreadable"): 1} if own else {})


def test_undone_writes_are_not_announced_and_each_file_is_a_board(compare, receiver):
    source = """
        import os, pathlib, sqlite3
        os.environ["HERMES_HOME"] = home = os.path.abspath(f"hermes-{os.getpid()}")
        from hermes_cli import kanban_db as kb

        kb.create_board("launch")
        for db in kb.connect(), kb.connect(board="launch"), kb.connect(pathlib.Path(home, "b.db")):
            for title in "ab":
                last = kb.create_task(db, title=title)
            with kb.write_txn(db):
                db.execute("SAVEPOINT inner")
                db.execute("UPDATE tasks SET status = 'done'")
                db.execute("ROLLBACK TO inner")
                try:
                    db.execute("UPDATE tasks SET status = 'blocked', title = nullif(title, 'b')")
                except sqlite3.IntegrityError:
                    db.execute("UPDATE tasks SET status = 'review' WHERE id = ?", [last])
            print(db.total_changes)
    """
    compare(source, env={"PYTHONPATH": packages("hermes")})
    moves = [(e.data["board"], e.data["to_status"]) for e in receiver.events("kanban_task_moved")]
    assert moves == [("default", "review"), ("launch", "review"), ("b/default", "review")]
    assert not receiver.dropped()
