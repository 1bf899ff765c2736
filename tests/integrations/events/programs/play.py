"""play.py SYSTEM WAY: puts one event system through its paces, and prints all that it saw."""

import asyncio
import gc
import json
import logging
import sys
import time
import weakref
from collections import Counter
from types import FunctionType, MethodType

import systems
from opentelemetry import trace

system = getattr(systems, sys.argv[1])(sys.argv[2])
called, seen, logged = [], {}, []


class Listener:
    def hear(self, *args, **kwargs):
        called.append("Listener.hear")


def first(*args, **kwargs):
    called.append("first")
    return 1


def second(*args, **kwargs):
    called.append("second")
    return 2


def broken(*args, **kwargs):
    called.append("broken")
    raise LookupError("private")


def planted(*args, **kwargs):
    called.append("planted")
    time.sleep(0.25)  # planted


async def planted_async(*args, **kwargs):
    called.append("planted_async")
    await (sys.modules["trio"] if sys.argv[2] == "trio" else asyncio).sleep(0.25)  # planted_async


def described(value):
    """A stand-in would not get past `type`."""
    if isinstance(value, list | tuple):
        return [described(each) for each in value]
    return value.__name__ if type(value) in (FunctionType, MethodType) else f"{type(value)} {value}"


def send_to(scene, *subscribers):
    before = len(called)
    for each in subscribers:
        system.subscribe(each)
    try:
        result = described(system.send())
    except LookupError as error:
        result = f"raised {error!r}"
    seen[scene] = {"order": called[before:], "result": result, "held": described(system.held())}
    for each in subscribers:
        system.unsubscribe(each)
    # These two promise no order.
    if sys.argv[1] == "Blinker" or sys.argv[2] == "trio":
        seen[scene] = {
            k: sorted(v, key=str) if isinstance(v, list) else v for k, v in seen[scene].items()
        }


def lifetime():
    listener = Listener()
    alive = weakref.ref(listener)
    system.subscribe(listener.hear)
    system.send()
    del listener
    gc.collect()
    seen["kept while subscribed"] = alive() is not None
    if alive():
        system.unsubscribe(alive().hear)
    gc.collect()
    seen["kept afterwards"] = alive() is not None


logging.lastResort.addFilter(lambda r: logged.append(r.getMessage().partition(" at 0x")[0]))
send_to("quick", first, second)
send_to("an error", broken)
lifetime()
with trace.get_tracer("shop").start_as_current_span("request"):
    send_to("slow", planted)
    if system.awaits:
        send_to("slow async", planted_async)
print(json.dumps({**seen, "logged": logged, "calls": Counter(called)}))
