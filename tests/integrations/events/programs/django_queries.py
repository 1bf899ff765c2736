"""Receivers that make queries in every way. It prints what the database logged for each part."""

import asyncio
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

import django
import statement_log
from asgiref.sync import ThreadSensitiveContext, async_to_sync, sync_to_async
from django.conf import settings
from django.db import DatabaseError, connection, connections, models, transaction
from django.db.backends.signals import connection_created
from django.dispatch import Signal
from django.test.utils import CaptureQueriesContext
from statement_log import logging

import otelhooks

database = {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}
if statement_log.URL:
    url = urlsplit(statement_log.URL)
    database = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": url.path[1:],
        "USER": url.username,
        "HOST": url.hostname,
        "PORT": url.port,
        "OPTIONS": statement_log.LOGGED,
    }
settings.configure(DATABASES={"default": database}, USE_TZ=True)
django.setup()


def trace(connection, **_):
    if connection.vendor == "sqlite":
        connection.connection.set_trace_callback(statement_log.traced.append)


connection_created.connect(trace)
with connection.cursor() as cursor:
    cursor.execute("CREATE TABLE item (id integer PRIMARY KEY, status text)")


class Item(models.Model):
    id = models.IntegerField(primary_key=True)
    status = models.TextField()

    class Meta:
        app_label, db_table = "shop", "item"


def read(times):
    for _ in range(times):
        Item.objects.filter(status="a secret").first()  # read


def signal_to(*receivers):
    signal = Signal()
    for each in receivers:
        signal.connect(each)
    return signal


def in_a_loop(**_):
    Item.objects.count()
    for number in range(1498):
        Item.objects.filter(id=number).exists()  # in_a_loop
    Item.objects.count()


def in_transactions(**_):
    with transaction.atomic():
        Item.objects.create(id=1, status="new")
        with suppress(DatabaseError), transaction.atomic():
            Item.objects.create(id=1, status="twice")
        Item.objects.filter(id=1).update(status="done")


def in_bulk(**_):
    with connection.cursor() as cursor:
        cursor.executemany("INSERT INTO item VALUES (%s, 'new')", [[10], [11], [12]])


def in_a_pool(**_):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(read, [4, 5, 6]))


def inner(**_):
    read(2)


def outer(**_):
    read(1)
    signal_to(inner).send(None)


both_running = threading.Barrier(2)


def thread_one(**_):
    both_running.wait()
    read(20)
    both_running.wait()


def thread_two(**_):
    both_running.wait()
    read(30)
    both_running.wait()


async def task_one(**_):
    for _ in range(7):
        await Item.objects.acount()  # task_one


async def task_two(**_):
    await asyncio.gather(sync_to_async(read)(4), asyncio.to_thread(read, 5))


async def our_own(_):
    await sync_to_async(read)(3)


def watched(**_):
    seen = []

    def wrapper(execute, *arguments):
        seen.append(arguments[0])
        return execute(*arguments)

    assert connection.execute_wrappers == []
    with connection.execute_wrapper(wrapper), CaptureQueriesContext(connection) as captured:
        read(2)
    assert len(seen) == len(captured) == 2


def failing(**_):
    try:
        Item.objects.create(id=1, status="again")
    except DatabaseError:
        print(traceback.format_exc(), file=open("traceback.txt", "w"))  # noqa: SIM115


async def beside_other_work():
    otelhooks.add_hook("shop.restock", our_own)
    await asyncio.gather(otelhooks.adecide("shop.restock"), sync_to_async(read)(100))


async def as_in_a_request():
    async with ThreadSensitiveContext():
        await signal_to(task_one, task_two).asend(None)


for receiver in in_a_loop, in_transactions, in_bulk, in_a_pool, outer, watched, failing:
    with logging(receiver.__name__):
        signal_to(receiver).send(None)
    read(1)
with logging("threads"), ThreadPoolExecutor(2) as pool:
    list(pool.map(lambda each: signal_to(each).send(None), [thread_one, thread_two]))
with logging("our_own"):
    async_to_sync(beside_other_work)()
if django.VERSION >= (5,):
    with logging("tasks"):
        signal_to(task_one, task_two).send(None)
        asyncio.run(as_in_a_request())
connections.close_all()
statement_log.print_counts()
