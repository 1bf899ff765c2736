"""The jobs that every system is given. Run a program with the steps `submit`, `work`, or both.

`work` prints the queue's own word for how each job ended. `ledger` gets the time of each step.
"""

import json
import logging
import os
import sys
import time
from pathlib import Path

from opentelemetry import trace

BACK_OFF = 0.2

if os.environ.get("WITHOUT_OTELHOOKS"):
    sys.modules["otelhooks"] = None  # As if it were not installed.


def note(what):
    with open("ledger", "a") as ledger:
        ledger.write(f"{what} {time.time()}\n")


def add(*args, **kwargs):
    note("add")
    assert (args, kwargs) == (("private",), {"other": " sum"})
    with trace.get_tracer("app").start_as_current_span("inside"):
        return args[0] + kwargs["other"]


def crash():
    note("crash")
    raise ValueError("private")


def flaky():
    is_first = "flaky" not in Path("ledger").read_text()
    note("flaky")
    if is_first:
        raise LookupError("private")


def never():
    note("never")


def main(submit, work):
    logging.disable()
    if "submit" in sys.argv:
        note("submitting")
        with trace.get_tracer("app").start_as_current_span("request"):
            submit()
    if "work" in sys.argv:
        print(json.dumps(work(), sort_keys=True))
