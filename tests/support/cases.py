"""Many cases in one program, since importing a framework takes seconds.

A program has `test_` functions that assert, and ends with `run_cases`. `check_cases` runs it.
"""

import asyncio
import atexit
import contextlib
import gc
import inspect
import json
import logging
import os
import traceback
from pathlib import Path

import otelhooks

warnings, _hooks = [], []


def hook(event, function, **options):
    """Subscribe until the case ends."""
    _hooks.append(otelhooks.add_hook(event, function, **options))


@contextlib.contextmanager
def raises(kind=otelhooks.HookDenied):
    try:
        yield
    except kind:
        return
    raise AssertionError(f"{kind} was not raised")


def same(got, expected):
    assert got == expected, f"{got!r} != {expected!r}"


def run_cases(namespace, notes, prepare=lambda: None):
    """Each case starts with `prepare()` and empty `notes`, and must leave no warning."""
    atexit.register(gc.freeze)  # Python's last garbage collection would take a second.
    failures = {}
    for name, case in list(namespace.items()):
        if name.startswith("test_"):
            prepare()
            try:
                if inspect.iscoroutine(running := case()):
                    asyncio.run(asyncio.wait_for(running, 60))
                same(warnings, [])
                failures[name] = None
            except Exception:
                failures[name] = traceback.format_exc(limit=-6)
            for each in _hooks:
                otelhooks.remove_hook(each)
            for each in (*notes, warnings, _hooks):
                each.clear()
    print(f"\nFAILURES {json.dumps(failures)}\n", end="")  # In one write: threads may print too.


def note_warnings():
    logging.getLogger("otelhooks").addFilter(lambda record: warnings.append(record.getMessage()))


def check_cases(programs, file):
    folders = filter(None, [programs.env.get("PYTHONPATH"), str(Path(__file__).parents[2])])
    done = programs.command(
        programs.interpreter, file, env={"PYTHONPATH": os.pathsep.join(folders)}
    )
    results = json.loads(done.stdout.partition("FAILURES ")[2].splitlines()[0])
    failures = [f"{case}\n{failure}" for case, failure in results.items() if failure]
    assert results
    assert not failures, "\n".join(failures)
