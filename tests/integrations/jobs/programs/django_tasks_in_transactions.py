"""Enqueues tasks inside transactions and outside, and runs a worker."""

import asyncio
import contextlib
import logging
import os
import tempfile

import django
from django.conf import settings
from django.core.management import call_command
from django.db import transaction
from django.tasks import task
from django.test import TestCase
from opentelemetry import trace

database = os.path.join(tempfile.mkdtemp(dir="."), "tasks.db")
settings.configure(
    INSTALLED_APPS=["django_tasks_db"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database}},
    TASKS={"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}},
)
django.setup()
logging.disable()
call_command("migrate", verbosity=0)


@task
async def mail():
    pass


@task
def unstorable():
    return object()


@task
def absent():
    pass


with trace.get_tracer("app").start_as_current_span("request"):
    with transaction.atomic(), TestCase.captureOnCommitCallbacks() as callbacks:
        results = [mail.enqueue()]
        with contextlib.suppress(ValueError), transaction.atomic():
            mail.enqueue()
            raise ValueError
    results += [asyncio.run(mail.aenqueue()), unstorable.enqueue(), absent.enqueue()]
rows = type(results[0].db_result).objects
assert rows.filter(args_kwargs={"args": [], "kwargs": {}}).count() == 4
assert not callbacks and not rows.exclude(traceback="").exists()
rows.update(traceback='otelhooks:{"carrier": {}}')  # As 0.2.0 left a waiting task.
del absent
call_command("db_worker", "--batch", "--no-startup-delay", "--no-reload", verbosity=0)
assert not rows.filter(traceback__startswith="otelhooks").exists()
print(*rows.values_list("status", flat=True))
