"""What the programs in this folder share. Each has cases that assert, and `run_all` runs them."""

import asyncio
import atexit
import contextlib
import copy
import enum
import gc
import inspect
import json
import logging
import traceback

from pydantic import BaseModel, Field

import otelhooks

atexit.register(gc.freeze)  # Python's last garbage collection would take a second.

asked, ran, warnings, _hooks = [], [], [], []
logging.getLogger("otelhooks").addFilter(lambda record: warnings.append(record.getMessage()))


class Speed(enum.Enum):
    FAST = "fast"
    SLOW = "slow"


class Order(BaseModel):
    amount: int = Field(0, alias="amountCents")
    speed: Speed = Speed.SLOW


def use(name, **arguments):
    return f"use {name} {json.dumps(arguments)}"


def hook(event, function, **options):
    """Subscribe until the case ends."""
    _hooks.append(otelhooks.add_hook(event, function, **options))


def rewrite(**changes):
    hook("before_tool", lambda call: call.tool_input.update(changes))


def deny(event="before_tool", **options):
    hook(event, lambda _: otelhooks.HookResult.deny("no"), **options)


def censor():
    hook("after_tool", lambda call: "SECRET" not in str(call.tool_output))


@contextlib.contextmanager
def raises(kind):
    try:
        yield
    except kind:
        return
    raise AssertionError(f"{kind} was not raised")


def same(got, expected):
    assert got == expected, f"{got!r} != {expected!r}"


def _note(call):
    asked.append((call.tool_name, copy.deepcopy(call.tool_input)))


def run_all(namespace):
    """Run each `test_` function, under a guard that matches every tool and notes it in `asked`."""
    failures = {}
    for name, case in list(namespace.items()):
        if name.startswith("test_"):
            hook("before_tool", _note, priority=0)
            try:
                if inspect.iscoroutine(running := case()):
                    asyncio.run(running)
                same(warnings, [])
                failures[name] = None
            except Exception:
                failures[name] = traceback.format_exc(limit=-6)
            for each in _hooks:
                otelhooks.remove_hook(each)
            for notes in (asked, ran, warnings, _hooks):
                notes.clear()
    print(f"\nFAILURES {json.dumps(failures)}\n", end="")  # In one write: threads may print too.
