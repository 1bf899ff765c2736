"""Each way to write to a Django model."""

import sys
from urllib.parse import urlsplit

import django
from django.apps import AppConfig
from django.conf import settings
from django.db import DatabaseError, connection, models, transaction
from truth import IS_SQLITE, URL

_at = urlsplit(URL)
_SQLITE = {"ENGINE": "django.db.backends.sqlite3", "NAME": _at.path[1:]}
_POSTGRESQL = {"ENGINE": "django.db.backends.postgresql", "NAME": _at.path[1:], "USER": "test"}
_POSTGRESQL |= {"HOST": _at.hostname, "PORT": _at.port}
_SHOP = AppConfig("shop", sys.modules[__name__])
settings.configure(
    DATABASES={"default": _SQLITE if IS_SQLITE else _POSTGRESQL}, INSTALLED_APPS=[_SHOP]
)
django.setup()


class Task(models.Model):
    status = models.CharField(max_length=20, default="todo")
    note = models.CharField(max_length=20, default="")

    class Meta:
        app_label, db_table = "shop", "task"


def create(*classes):
    with connection.schema_editor() as editor:
        for each in classes:
            editor.create_model(each)


class Board:
    errors = DatabaseError
    transaction = staticmethod(transaction.atomic)

    def __init__(self):
        self._stale = {}

    def recover(self):
        pass

    def raw(self, sql):
        with connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.rowcount

    def create(self, status):
        return Task.objects.create(status=status).id

    def create_many(self, status):
        Task.objects.bulk_create([Task(status=status), Task()])

    def create_if_absent(self, ids, status):
        Task.objects.bulk_create([Task(id=-i, status=status) for i in ids], ignore_conflicts=True)

    def upsert(self, ids, status):
        how = {"update_conflicts": True, "unique_fields": ["id"], "update_fields": ["status"]}
        Task.objects.bulk_create([Task(id=-i, status=status) for i in ids], **how)

    def save(self, ids, status):
        for task in Task.objects.filter(id__in=ids).order_by("id"):
            task = self._stale.setdefault(task.id, task)
            task.status = status
            task.save(force_update=True)

    def save_another_field(self, ids, status):
        for task in Task.objects.filter(id__in=ids):
            task.status = task.note = status
            task.save(update_fields=["note"])

    def update_many(self, ids, status):
        return Task.objects.bulk_update([Task(id=i, status=status) for i in ids], ["status"])

    def update_where(self, other, status):
        return Task.objects.filter(status=other).update(status=status)

    def update_all(self, status):
        return Task.objects.update(status=status)

    def claim(self, other, status):
        anyone = Task.objects.filter(status=other).order_by("?").values("id")[:1]
        return Task.objects.filter(id__in=anyone).update(status=status)

    def delete(self, ids):
        for task in Task.objects.filter(id__in=ids[:1]):
            task.delete()

    def delete_where(self, ids, status):
        return Task.objects.filter(status=status, id__gt=min(ids)).delete()


def play(game):
    game(Board())
    connection.close()
