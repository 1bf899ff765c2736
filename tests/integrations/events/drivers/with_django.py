import asyncio
import sys

from asgiref.sync import SyncToAsync
from django.conf import settings
from django.dispatch import Signal

settings.configure(DEBUG=True)
order_paid = Signal()
subscribe, unsubscribe = order_paid.connect, order_paid.disconnect


def send():
    assert order_paid.has_listeners()
    result = getattr(order_paid, sys.argv[1])(None)
    result = asyncio.run(result) if asyncio.iscoroutine(result) else result
    # Its thread holds the receivers until it moves on to other work.
    SyncToAsync.single_thread_executor.submit(int).result()
    return result


def held():
    return [entry[1]() for entry in order_paid.receivers]
