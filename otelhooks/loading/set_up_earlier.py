"""Whether a running program really has subscribers of a kind that `attach` is too late for.

Most programs that use Starlette or SQLAlchemy have none, and should not be told otherwise.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any
from weakref import WeakSet

from otelhooks.core.faults import contained
from otelhooks.kit.subscribers.users_code import INSTRUMENTORS
from otelhooks.loading.catalogue import Entry
from otelhooks.patching.seams import Integration, timing_seams

_MAX_LAYERS = 100
_MAX_WRAPPERS = 4

_applications: WeakSet[Any] = WeakSet()
"""The Starlette applications that we have looked at."""
_found: set[str] = set()


def has_subscribers(package: str) -> bool:
    """True unless we can see that it has none."""
    with suppress(Exception):  # We look at private attributes, which a release may move.
        if package == "starlette":
            return package in _found
        if package == "sqlalchemy":
            return _has_listeners()
    return True


def _has_listeners() -> bool:
    registry = vars(sys.modules["sqlalchemy.event.registry"])["_key_to_collection"]
    found = [ref() for stored in registry.copy().values() for ref in stored.copy().values()]
    for _ in range(_MAX_WRAPPERS):  # SQLAlchemy keeps many listeners inside closures of its own.
        if not {*map(_package_of, found)} <= {"sqlalchemy", "builtins", *INSTRUMENTORS}:
            return True
        found = [each for listener in found for each in _functions_in(listener)]
    return False


def _package_of(function: Any) -> str:
    function = function.func if type(function) is partial else function
    return str(getattr(function, "__module__", "builtins")).partition(".")[0]


def _functions_in(function: Any) -> Iterable[Any]:
    cells = function.__closure__ if type(function) is FunctionType else None
    for cell in cells or ():
        with suppress(ValueError):  # The cell is empty.
            if type(cell.cell_contents).__name__ in ("function", "method", "partial"):
                yield cell.cell_contents


def _serve(original: Any) -> Any:
    async def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        _look_at(self)
        return await original(self, *args, **kwargs)

    return call


@contained
def _look_at(app: Any) -> None:
    if app not in _applications and app.middleware_stack is not None:
        _applications.add(app)
        if _is_broken(app.middleware_stack) or _has_layers(app.router):
            _found.add("starlette")


def _is_broken(layer: Any) -> bool:
    """A stack is timed where it is only if each layer holds the next as `app`."""
    for _ in range(_MAX_LAYERS):
        if type(layer).__name__ == "ExceptionMiddleware":
            return False
        layer = getattr(layer, "__dict__", {}).get("app")
    return True


def _has_layers(route: Any) -> bool:
    """Whether there is middleware on a router, a mount or a route, or on one below it."""
    held = getattr(route, "__dict__", {})
    if "_base_app" in held:  # A mount. If it leads to an application, that is looked at by itself.
        return held["app"] is not held["_base_app"] or _has_layers(held["app"])
    if "routes" in held:
        return held["middleware_stack"] != route.app or any(map(_has_layers, held["routes"]))
    if "endpoint" not in held or (app := held.get("app")) in (None, held["endpoint"]):
        return False
    return type(app) is not FunctionType or _package_of(app) not in ("starlette", "fastapi")


_SEAMS = timing_seams("starlette.applications:Starlette", __call__=_serve)
STARLETTE = Entry(
    "starlette", "starlette", lambda: Integration("starlette's routes", "starlette", _SEAMS), ()
)
"""Shows us the applications."""
