"""What is particular to Django's models, on its newest release and on our oldest."""

import re
import textwrap

import pytest

from tests.support.boards import DJANGO as PRELUDE
from tests.support.programs import packages


@pytest.fixture(params=["newest", "oldest"])
def check(request, programs, database):
    if request.param == "oldest":
        programs.env["PYTHONPATH"] += f":{packages('events-old')}"

    def run(source):
        assert programs.python(PRELUDE + textwrap.dedent(source)).stderr == ""

    return run


def test_transactions(check):
    check("""
        task = Task.objects.create()
        assert said() == [(1, None, "todo")]

        # A callback that raises doesn't lose ours, and a subscriber may query.
        otelhooks.add_hook("kanban_task_moved", lambda event: Task.objects.count())
        with suppress(ZeroDivisionError), transaction.atomic():
            transaction.on_commit(lambda: 1 / 0)
            Task.objects.update(status="a")
            by_hand = transaction.savepoint()
            Task.objects.update(status="undone")
            transaction.savepoint_rollback(by_hand)
            assert (said(), len(connection.run_on_commit)) == ([], 1)
        assert said() == [(1, "todo", "a")]

        # After a swallowed error, PostgreSQL turns the commit into a rollback.
        with transaction.atomic():
            Task.objects.update(status="b")
            with suppress(DatabaseError):
                connection.cursor().execute("SELECT nonsense")
        assert said() == [(1, "a", "b")] * (Task.objects.get().status == "b")

        with suppress(IntegrityError):
            Task.objects.create(id=1)
        Task.objects.update(status="b")
        said()
        transaction.set_autocommit(False)
        for status, end in ("x", transaction.rollback), ("c", transaction.commit):
            Task.objects.update(status=status)
            assert said() == []
            end()
        assert said() == [(1, "b", "c")]
        Task.objects.update(status="closed on")
        connection.close()
        transaction.commit()
        with transaction.atomic():
            task.delete()
        assert said() == [(1, "c", None)]
    """)


def test_kinds_of_status_and_of_model(check):
    check("""
        import uuid
        Stage = models.IntegerChoices("Stage", "TODO IN_PROGRESS")
        Lane = model("Lane", name=models.TextField())
        Card = model(
            "Card",
            id=models.UUIDField(primary_key=True, default=uuid.uuid4),
            column=models.ForeignKey(Lane, models.CASCADE),
        )
        Bug = model("Bug", stage=models.IntegerField(choices=Stage.choices, default=1))
        Child, Proxy = model("Child", Task), model("Proxy", Task, {"proxy": True})
        create(Lane, Card, Bug, Child)
        otelhooks.patch_kanban(Card, status_field="column.name")
        otelhooks.patch_kanban(Bug)

        todo, done = Lane.objects.create(name="todo"), Lane.objects.create(name="done")
        card = Card.objects.create(column=todo)
        Card.objects.bulk_create([Card(id=card.id, column=done)], ignore_conflicts=True)
        assert Card.objects.filter(column__name="todo").update(column=done) == 1
        done.delete()
        key = card.id
        assert said() == [(key, None, "todo"), (key, "todo", "done"), (key, "done", None)]

        Bug.objects.bulk_create([Bug()], ignore_conflicts=True)
        bug = Bug.objects.get()
        bug.stage = models.F("stage") + 1
        bug.save()
        assert said() == [(1, None, "todo"), (1, "todo", "in_progress")]

        Child.objects.create()
        Child.objects.update(status="a")
        Proxy.objects.update(status="b")
        assert Task.objects.filter(id__in=[]).update(status="c") == 0
        assert said() == [(1, None, "todo"), (1, "todo", "a"), (1, "a", "b")]
    """)


def test_many_rows_and_the_programs_count_of_queries(check):
    check("""
        from django.test.utils import CaptureQueriesContext
        Task.objects.bulk_create(Task() for _ in range(2500))
        with CaptureQueriesContext(connection) as queries:
            assert Task.objects.filter(id__gt=1).update(status="done") == 2499
            assert Task.objects.filter(status="nobody's").update(status="done") == 0
        assert (len(queries), len(said())) == (2, 4999)
    """)


def test_a_service_class_waits_for_the_commit(check):
    check("""
        class Service:
            def get_task(self, task_id):
                return Note.objects.values("id", "status").get(id=task_id)

            def move_task(self, task_id, status):
                Note.objects.filter(id=task_id).update(status=status)

        class InMemory:
            tasks = {2: "todo"}
            get_task = lambda self, task_id: self.tasks[task_id]
            move_task = lambda self, task_id, status: self.tasks.update({task_id: status})

        Note = model("Note", status=models.TextField())
        create(Note)
        Note.objects.create(status="todo")
        otelhooks.patch_kanban(Service), otelhooks.patch_kanban(InMemory)
        with transaction.atomic():
            Service().move_task(1, "a")
            with suppress(IntegrityError), transaction.atomic():
                Service().move_task(1, "undone")
                InMemory().move_task(2, "stays")
                Service().move_task(1, None)
            assert said() == [(2, "todo", "stays")]
        assert said() == [(1, "todo", "a")]
    """)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_model_that_does_not_fit_says_why(programs, database):
    source = """
for each in model("Child", Task), model("Plain"), model("Base", meta={"abstract": True}):
    print(otelhooks.patch_kanban(each).reason)
"""
    assert programs.python(PRELUDE + source).stdout.splitlines() == [
        "its status is in the table of Task: name that model",
        "it has no column for the status: set status_field. It has id",
        "it is abstract: name a model that has a table",
    ]


def test_doctor_in_a_project(programs):
    programs.use("boards")
    programs.write('INSTALLED_APPS = ["shop"]', "settings.py")
    programs.write('kanban = ["shop.models:Task"]', "otelhooks.toml")
    source = """
        from django.db import models

        class Task(models.Model):
            lane = models.ForeignKey("self", models.CASCADE)
    """
    programs.write(source, "shop/models.py")
    assert "needs DJANGO_SETTINGS_MODULE" in programs.otelhooks("doctor", status=1).stdout
    shown = programs.otelhooks("doctor", env={"DJANGO_SETTINGS_MODULE": "settings"}).stdout
    assert re.search(r"lane +the status +a foreign key", shown)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_transaction_keeps_a_limited_number_of_changes(programs, database, receiver):
    source = """
        from otelhooks.boards import journal
        journal.MAX_UNCOMMITTED = 3
        with transaction.atomic():
            Task.objects.create(id=1)
            with suppress(KeyError), transaction.atomic():
                Task.objects.create(id=2)
                raise KeyError
            Task.objects.bulk_create(Task(id=key) for key in (3, 4, 5))
            Task.objects.create(id=6)
        Task.objects.create(id=7)
        assert [key for key, *_ in said()] == [1, 3, 4, 7]
    """
    programs.run(PRELUDE + textwrap.dedent(source), env=receiver.env)
    assert receiver.dropped() == {("delivery", "too_many"): 2}
