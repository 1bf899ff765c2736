"""The scenario for an event system: subscribers that are quick, broken and slow."""

import asyncio
import gc
import logging
import sys
import time
import weakref
from collections import Counter
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType
from typing import Any

from opentelemetry import trace

called: list[str] = []
called_on_a_loop: list[str] = []


class Listener:
    def hear(self, *args: object, **kwargs: object) -> None:
        called.append("Listener.hear")


def first(*args: object, **kwargs: object) -> int:
    called.append("first")
    return 1


def second(*args: object, **kwargs: object) -> int:
    called.append("second")
    return 2


def broken(*args: object, **kwargs: object) -> None:
    called.append("broken")
    raise LookupError("private")


def slow(*args: object, **kwargs: object) -> None:
    called.append("slow")
    if is_asyncio_running():
        called_on_a_loop.append("slow")
    time.sleep(0.25)  # The line of slow


async def slow_async(*args: object, **kwargs: object) -> None:
    called.append("slow_async")
    library = asyncio if is_asyncio_running() else sys.modules["trio"]
    await library.sleep(0.25)  # The line of slow_async


def is_asyncio_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def described(value: object) -> object:
    """A value as JSON. It goes by `type`, which tells a stand-in from the function itself."""
    if isinstance(value, list | tuple):
        return [described(each) for each in value]
    if type(value) is FunctionType or type(value) is MethodType:
        return value.__name__
    return f"{type(value)} {value}"


def send_to(driver: ModuleType, *subscribers: Callable[..., object]) -> dict[str, object]:
    before = len(called)
    for each in subscribers:
        driver.subscribe(each)
    try:
        result = described(driver.send())
    except Exception as error:  # The library may wrap the subscriber's error in one of its own.
        if "broken" not in called[before:]:
            raise
        result = f"raised {error!r}"
    held = described(driver.held()) if hasattr(driver, "held") else []
    for each in subscribers:
        driver.unsubscribe(each)
    return {"order": called[before:], "result": result, "held": held}


def lifetime(driver: ModuleType) -> dict[str, bool]:
    """Whether the library keeps alive the object whose method is subscribed."""
    listener = Listener()
    alive = weakref.ref(listener)
    driver.subscribe(listener.hear)
    driver.send()
    del listener
    gc.collect()
    kept = alive()
    was_kept = kept is not None
    if kept is not None:
        driver.unsubscribe(kept.hear)
    del kept
    gc.collect()
    return {"while subscribed": was_kept, "afterwards": alive() is not None}


def play(driver: ModuleType, awaits: bool) -> dict[str, Any]:
    logged: list[str] = []

    def keep_message(record: logging.LogRecord) -> bool:
        logged.append(record.getMessage().partition(" at 0x")[0])
        return False

    assert logging.lastResort
    logging.lastResort.addFilter(keep_message)
    sends = {"quick": send_to(driver, first, second), "broken": send_to(driver, broken)}
    kept = lifetime(driver)
    with trace.get_tracer("scenario").start_as_current_span("request"):
        sends["slow"] = send_to(driver, slow)
        if awaits:
            sends["slow_async"] = send_to(driver, slow_async)
    return {
        "sends": sends,
        "kept": kept,
        "logged": logged,
        "calls": Counter(called),
        "on a loop": called_on_a_loop,
    }
