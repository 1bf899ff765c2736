import sys

import django
import scenario
from django.conf import settings
from django.core.management import call_command
from django.tasks import task, task_backends

IMMEDIATE = "django.tasks.backends.immediate.ImmediateBackend"
BACKEND = IMMEDIATE if "immediate" in sys.argv else "django_tasks_db.DatabaseBackend"

settings.configure(
    INSTALLED_APPS=["django_tasks_db"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "tasks.db"}},
    TASKS={"default": {"BACKEND": BACKEND}},
)
django.setup()
results = []


@task
def add(*args, **kwargs):
    return scenario.add(*args, **kwargs)


@task
def crash():
    scenario.crash()


def submit():
    if task_backends["default"].supports_get_result:
        call_command("migrate", verbosity=0)
    results.extend([add.enqueue("private", other=" sum"), crash.enqueue()])
    scenario.note("submitted")


def work():
    if task_backends["default"].supports_get_result:
        from django_tasks_db.models import DBTaskResult

        call_command("db_worker", "--batch", "--no-startup-delay", "--no-reload", verbosity=0)
        results[:] = [row.task_result for row in DBTaskResult.objects.all()]
    return {each.task.name: each.status for each in results}, results[0].return_value


scenario.main(submit, work)
