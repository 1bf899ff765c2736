"""A rule that is wrong, or too weak, says so: in `doctor`, and at exit."""

import re

import pytest

from otelhooks.telemetry.metrics import histories

SHOP = """
    tasks = {}

    def get_task(task_id):
        return tasks.get(task_id)

    def create_task(task_id):
        tasks[task_id] = {"status": "todo"}

    def move_task(task_id, status):
        tasks[task_id]["status"] = status

    class Queue:
        def enqueue(self, job_id):
            return job_id

        def run_job(self, job_id): ...
"""


def rule_rows(programs, settings):
    programs.write(settings, "otelhooks.toml")
    shown = programs.otelhooks("doctor", env={"OTELHOOKS_DISABLE": "*"}).stdout
    section = shown.partition("Rules and plugins\n")[2].partition("\nChanges")[0]
    rows = (re.split(r"\s{2,}", line.strip()) for line in section.splitlines())
    return {name: " ".join(rest) for name, *rest in rows}


def test_doctor_lists_a_stores_methods_and_suggests_better_rules(programs):
    source = """
        import sqlite3
        from sqlalchemy import orm

        class Base(orm.DeclarativeBase): ...

        class Card(Base):
            __tablename__ = "card"
            id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
            state: orm.Mapped[str]

        SCHEMA = "CREATE TABLE users (id); CREATE TABLE IF NOT EXISTS chores (id, status TEXT)"

        class Board:
            def get_task(self, task_id): ...
            def move_task(self, task_id): ...
            def clear(self): ...
            def escalate(self, task_id): ...
            def archive(self, task_id): ...
            def claim_all(self): yield
            @staticmethod
            def delete_task(task_id): ...
    """
    programs.write(source, "shop.py")
    rows = rule_rows(programs, '[[kanban]]\ntarget = "shop:Board"\nignore = "archive"')
    assert rows.pop("clear").startswith("wrapped as bulk, but it sees only")
    assert {name: row.partition(" it hears")[0] for name, row in rows.items()} == {
        "shop:Board": "applied",
        "move_task": "wrapped as move",
        "get_task": "called to read a task",
        "escalate": "skipped not a usual name, nor named in the rule",
        "archive": "skipped the rule ignores it",
        "claim_all": "skipped it is a generator",
        "delete_task": "skipped it is a static method",
        "--kanban shop:Card": "better",
        "--kanban-table chores": "better",
    }
    rows = rule_rows(programs, 'kanban = ["shop:Card"]\nkanban_table = ["chores"]')
    assert rows["id"] == "the id"
    assert rows["state"] == "the status"
    assert rows["table chores"] == "applied"


@pytest.mark.parametrize("key", ["", 'error_field = "error"', 'fail = "run_job"'])
def test_doctor_says_when_an_ending_would_be_unknown(programs, key):
    programs.write(SHOP, "shop.py")
    rows = rule_rows(programs, f'[[jobs]]\ntarget = "shop:Queue"\n{key}')
    assert rows["enqueue"] == "wrapped as submit"
    assert ("the ending is unknown" in rows["run_job"]) == (not key)


@pytest.fixture(params=["summary", "warning"])
def notes(request, programs, receiver):
    programs.write(SHOP, "shop.py")

    def run(source, *flags):
        env = receiver.env if request.param == "warning" else {}
        return re.findall(r"The rule for (.*)", programs.run(source, *flags, env=env).stderr)

    return run


def test_rules_that_heard_nothing(notes):
    found = notes("import shop, sqlite3", "--kanban", "shop", "--kanban-table", "tasks")
    assert [note.partition(":")[0] for note in found] == [
        "shop heard nothing",
        "table tasks heard nothing",
    ]


def test_a_gap_and_a_job_that_never_started(notes):
    source = """
        import shop
        for task in "whole", "torn":
            shop.create_task(task)
        shop.tasks["torn"]["status"] = "review"
        shop.tasks["older"] = {"status": "review"}
        for task in shop.tasks:
            shop.move_task(task, "done")
        queue = shop.Queue()
        queue.enqueue("waits")
        queue.run_job(queue.enqueue("is retried"))
        queue.run_job("is retried")
    """
    assert [
        n.partition(": ")[0] for n in notes(source, "--kanban", "shop", "--jobs", "shop:Queue")
    ] == [
        "shop:Queue heard of 1 job that never started",
        "shop has a gap in the history of 1 task (torn)",
    ]


@pytest.mark.parametrize("setup", ["", "otelhooks.configure()"])
@pytest.mark.parametrize(("kind", "name"), [("kanban", "move_task"), ("jobs", "submit")])
def test_a_function_imported_before_its_patch_is_named_at_once(programs, setup, kind, name):
    programs.write(SHOP + "\n    def submit(function): ...", "shop.py")
    source = f"""
        from shop import {name} as early, tasks
        import otelhooks, shop, sys
        {setup}
        otelhooks.patch_{kind}(shop)
        from shop import {name} as late
        print("patched", file=sys.stderr)
    """
    before, after = programs.python(source).stderr.split("patched\n")
    assert "the rule for shop misses calls of __main__.early: imported by name" in before
    assert "misses calls" not in after


def test_what_the_workers_applied_and_heard_counts(notes):
    source = """
        import subprocess, sys
        for old, new in ("todo", "a"), ("a", "b"), ("b", "c"):
            move = f"import shop; shop.tasks[1] = dict(status={old!r}); shop.move_task(1, {new!r})"
            subprocess.run([sys.executable, "-c", move], check=True)
    """
    found = notes(source, "--kanban", "shop", "--jobs", "shop:Queue", "--jobs", "gone:Queue")
    assert [note.partition(": ")[0] for note in found] == [
        "gone:Queue never applied",
        "shop:Queue heard nothing",
    ]


def test_a_history_that_did_not_fit_in_one_process_is_no_gap(monkeypatch):
    monkeypatch.setattr(histories, "MAX_TASKS", 1)
    top, child = histories.Histories(), histories.Histories()
    top.add("shop", "1", None, "todo")
    top.add("shop", "1", "doing", "done")
    assert top.with_gaps("shop") == ["1"]
    child.add("shop", "2", None, "todo")
    child.add("shop", "1", "todo", "doing")
    top.add_json(child.to_json())
    assert top.with_gaps("shop") == []


def test_a_modules_argument_is_not_taken_for_the_script(programs):
    programs.write(SHOP, "shop.py")
    programs.write("import shop; shop.Queue().enqueue(1)", "main.py")
    done = programs.otelhooks("run", "--jobs", "shop:Queue", "-m", "main", "shop")
    assert "1  job_submitted" in done.stderr
