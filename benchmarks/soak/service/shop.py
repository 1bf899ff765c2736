"""The shop's tables, signal receivers and job. Run as a module, it creates the tables."""

import os
import time

import django
from celery import Celery
from django.conf import settings
from django.db import connection, models
from django.db.models.signals import post_save
from django.dispatch import receiver

SQLITE = {"timeout": 120, "transaction_mode": "IMMEDIATE", "init_command": "PRAGMA synchronous=0"}
settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF="benchmarks.soak.service.web",
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": "shop.db",
            "CONN_MAX_AGE": None,
            "OPTIONS": SQLITE,
        }
    },
)
django.setup()

queue = Celery("shop", broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])
queue.conf.update(task_ignore_result=True, task_store_errors_even_if_ignored=True, result_expires=0)


class Order(models.Model):
    status = models.CharField(max_length=10, default="todo")
    taken_by_pid = models.IntegerField(default=os.getpid)
    shipped_by_pid = models.IntegerField(null=True)

    class Meta:
        app_label = "shop"


class Refund(models.Model):
    amount = models.IntegerField()

    class Meta:
        app_label = "shop"


@receiver(post_save, sender=Order)
def update_search_index(instance, created, **named):
    if created and instance.pk % 50 == 0:
        time.sleep(0.15)


@receiver(post_save, sender=Refund)
def tell_accounts(**named):
    pass


@queue.task(name="ship")
def ship(order_id):
    order = Order.objects.filter(pk=order_id)
    order.update(status="packing", shipped_by_pid=os.getpid())
    time.sleep(0.08)  # As if it asked a carrier. It is long enough to give both workers jobs.
    if order_id % 10 == 0:
        order.update(status="failed")
        raise LookupError("out of stock")
    order.update(status="done")


if __name__ == "__main__":
    connection.cursor().execute("PRAGMA journal_mode=WAL")
    with connection.schema_editor() as schema:
        schema.create_model(Order)
        schema.create_model(Refund)
