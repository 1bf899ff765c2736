"""The scenario for an event system: subscribers that are quick, broken and slow."""

import asyncio
import gc
import inspect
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
call_next: Callable[..., Any] | None = None
"""The driver's, if its subscribers are middleware."""


def finish(result: object, args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
    return result if call_next is None else call_next(*args, **kwargs)


class Listener:
    def hear(self, *args: object, **kwargs: object) -> Any:
        called.append("Listener.hear")
        return finish(None, args, kwargs)


def first(*args: object, **kwargs: object) -> Any:
    called.append("first")
    return finish(1, args, kwargs)


def second(*args: object, **kwargs: object) -> Any:
    called.append("second")
    return finish(2, args, kwargs)


def broken(*args: object, **kwargs: object) -> None:
    called.append("broken")
    raise LookupError("private")


def slow(*args: object, **kwargs: object) -> Any:
    called.append("slow")
    if is_asyncio_running():
        called_on_a_loop.append("slow")
    time.sleep(0.25)  # The line of slow
    return finish(None, args, kwargs)


async def slow_async(*args: object, **kwargs: object) -> Any:
    called.append("slow_async")
    library = asyncio if is_asyncio_running() else sys.modules["trio"]
    await library.sleep(0.25)  # The line of slow_async
    result = finish(None, args, kwargs)
    return await result if inspect.isawaitable(result) else result


def slow_view() -> None:
    time.sleep(0.25)


def broken_view() -> None:
    raise LookupError("private")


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


def send_to(
    driver: ModuleType, *subscribers: Callable[..., object], view: object = None
) -> dict[str, object]:
    before = len(called)
    for each in subscribers:
        driver.subscribe(each)
    try:
        result = described(driver.send() if view is None else driver.send(view))
    except Exception as error:  # The library may wrap the subscriber's error in one of its own.
        if "broken" not in called[before:] and view is not broken_view:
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
    global call_next
    call_next = getattr(driver, "call_next", None)
    logged: list[str] = []

    def keep_message(record: logging.LogRecord) -> bool:
        logged.append(record.getMessage().partition(" at 0x")[0])
        return False

    assert logging.lastResort
    logging.lastResort.addFilter(keep_message)
    sends = {"quick": send_to(driver, first, second), "broken": send_to(driver, broken)}
    for view in (slow_view, broken_view) if call_next else ():
        sends[view.__name__] = send_to(driver, first, view=view)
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
