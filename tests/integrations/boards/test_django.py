"""What is particular to Django's models, on its newest release and on our oldest."""

import re
import textwrap
from pathlib import Path

import pytest

from tests.support.boards import DJANGO as PRELUDE
from tests.support.programs import packages

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(params=["newest", "oldest"])
def check(request, programs, database):
    if request.param == "oldest":
        programs.env["PYTHONPATH"] += f":{packages('events-old')}"

    def run(source):
        assert programs.python(PRELUDE + textwrap.dedent(source)).stderr == ""

    return run


def test_only_what_a_transaction_commits_is_announced(check):
    check((PROGRAMS / "django_transactions.py").read_text())


def test_each_kind_of_status_and_of_model_is_heard(check):
    check((PROGRAMS / "django_statuses.py").read_text())


def test_a_write_of_many_rows_is_heard_and_adds_no_query(check):
    check("""
        from django.test.utils import CaptureQueriesContext
        Task.objects.bulk_create(Task() for _ in range(2500))
        with CaptureQueriesContext(connection) as queries:
            assert Task.objects.filter(id__gt=1).update(status="done") == 2499
            assert Task.objects.filter(status="nobody's").update(status="done") == 0
        assert (len(queries), len(said())) == (2, 4999)
    """)


def test_a_service_class_waits_for_the_commit(check):
    check((PROGRAMS / "django_service.py").read_text())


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


def test_doctor_needs_the_projects_settings_and_then_lists_the_fields(programs):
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
