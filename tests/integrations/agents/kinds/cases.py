"""What the programs in this folder share. Each has cases that assert, and `run_all` runs them."""

import copy
import enum
import json

from pydantic import BaseModel, Field

import otelhooks
from tests.support.cases import hook, note_warnings, raises, run_cases, same, warnings  # noqa: F401

asked, ran = [], []
note_warnings()


class Speed(enum.Enum):
    FAST = "fast"
    SLOW = "slow"


class Order(BaseModel):
    amount: int = Field(0, alias="amountCents")
    speed: Speed = Speed.SLOW


def use(name, **arguments):
    return f"use {name} {json.dumps(arguments)}"


def rewrite(**changes):
    hook("before_tool", lambda call: call.tool_input.update(changes))


def deny(event="before_tool", **options):
    hook(event, lambda _: otelhooks.HookResult.deny("no"), **options)


def censor():
    hook("after_tool", lambda call: "SECRET" not in str(call.tool_output))


def _note(call):
    asked.append((call.tool_name, copy.deepcopy(call.tool_input)))


def run_all(namespace):
    """Run each `test_` function, under a guard that matches every tool and notes it in `asked`."""
    run_cases(namespace, (asked, ran), lambda: hook("before_tool", _note, priority=0))
