"""Imports the modules that it is given, and prints where each of their functions comes from.

Its first argument is a statement to run before that, and its second one to run afterwards.
"""

import atexit
import contextlib
import gc
import importlib
import json
import signal
import sys
from types import FunctionType

before, afterwards, *names = sys.argv[1:]
compiled = []


def note_new_code(event, args):
    if event in ("compile", "code.__new__"):
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if caller.startswith("otelhooks"):
            compiled.append(caller)


def origin(value):
    if type(value) in (classmethod, staticmethod):
        return origin(value.__func__)
    if type(value) is FunctionType:
        return f"{value.__code__.co_filename}:{value.__code__.co_firstlineno}"
    return type(value).__qualname__


def functions_of(owner, prefix):
    for name, value in list(vars(owner).items()):
        if callable(value) or type(value) is classmethod:
            yield f"{prefix}.{name}", origin(value)
        if issubclass(type(value), type) and not isinstance(owner, type):
            yield from functions_of(value, f"{prefix}.{name}")


atexit.register(gc.freeze)  # Python's last collection would take a second.
sys.addaudithook(note_new_code)
exec(before)
for name in names:
    with contextlib.suppress(Exception):  # It is not installed here, or needs Django's settings.
        importlib.import_module(name)
exec(afterwards)
found = {"SIGTERM": repr(signal.getsignal(signal.SIGTERM))}
for name in filter(sys.modules.__contains__, names):
    found.update(functions_of(sys.modules[name], name))
print(json.dumps({"functions": found, "compiled": compiled}))
