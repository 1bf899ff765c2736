import sys

from django.conf import settings
from django.db import connection, transaction

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
)
callbacks = []
subscribe, unsubscribe = callbacks.append, callbacks.remove


def send():
    if sys.argv[1] == "at_once":
        return [transaction.on_commit(each, robust=True) for each in callbacks]
    with transaction.atomic():
        for each in callbacks:
            transaction.on_commit(each)
        return [(queued, None) for _, queued, _ in connection.run_on_commit]
