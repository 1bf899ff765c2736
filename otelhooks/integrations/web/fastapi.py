"""FastAPI's dependencies. Its middleware is Starlette's.

FastAPI solves a tree of `Dependant`s, each of which holds a function. At each level we give it
copies that hold stand-ins, so the route's own tree is untouched. It calls one after solving its
sub-dependencies and finding a free thread, so neither is part of the call's time.
"""

from copy import copy
from functools import partial
from typing import Any

from otelhooks.kit import (
    ContainerOverlay,
    Integration,
    Overlay,
    Seam,
    Subscribers,
    without_overlay,
    without_stand_in,
)

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

_ANSWERS = (
    "starlette.exceptions.HTTPException",
    "starlette.exceptions.WebSocketException",
    "starlette.websockets.WebSocketDisconnect",
    "fastapi.exceptions.RequestValidationError",
)
_subscribers = Subscribers(
    "fastapi",
    ["fastapi", "starlette"],
    control_flow=dict.fromkeys(_ANSWERS, "allow"),
    keeps_current_span=True,
)


def _timed(dependency: Any) -> Any:
    event = _subscribers.counted("dependency")
    return _subscribers.timed_quickly(event, without_stand_in(dependency))


def _timed_with_teardown(dependency: Any) -> Any:
    return _subscribers.timed_with_teardown("dependency", without_stand_in(dependency))


def _changed(dependant: Any, name: str, value: Any) -> Any:
    setattr(dependant := copy(dependant), name, value)
    return dependant


def _solve_dependencies(original: Any) -> Any:
    async def solve_dependencies(*args: Any, dependant: Any, **kwargs: Any) -> Any:
        if dependant.dependencies:
            timed = [_changed(each, "call", _timed(each.call)) for each in dependant.dependencies]
            dependant = _changed(dependant, "dependencies", timed)
            app = without_overlay(kwargs.get("dependency_overrides_provider"))
            if overrides := getattr(app, "dependency_overrides", None):
                app = Overlay(app, dependency_overrides=ContainerOverlay(overrides, _timed))
                kwargs["dependency_overrides_provider"] = app
        return await original(*args, dependant=dependant, **kwargs)

    return solve_dependencies


def _solve_generator(original: Any) -> Any:
    async def solve_generator(**kwargs: Any) -> Any:
        if dependant := kwargs.get("dependant"):
            kwargs["dependant"] = _changed(dependant, "call", _timed_with_teardown(dependant.call))
        else:  # As in 0.115.
            kwargs["call"] = _timed_with_teardown(kwargs["call"])
        return await original(**kwargs)

    return solve_generator


def _get_dependant(original: Any) -> Any:
    """For an override, FastAPI reads a signature in each request."""
    return lambda *, call, **kwargs: original(call=without_stand_in(call), **kwargs)


def _question(original: Any) -> Any:
    """FastAPI remembers its answers about a function by identity, and each stand-in is new."""
    return lambda call: original(without_stand_in(call))


_seam = partial(Seam, only_times=True, is_plain=True)
# These are defined in `fastapi.dependencies`, but we wait until `routing` has its copies.
_imported = partial(_seam, "fastapi.routing", everywhere=True)
_QUESTIONS = ("_is_gen_callable", "_is_async_gen_callable", "_is_coroutine_callable")
_SEAMS = [
    _imported("solve_dependencies", _solve_dependencies),
    _imported("get_dependant", _get_dependant),
    *(_imported(name, _question, optional=True) for name in _QUESTIONS),
    *(
        _seam("fastapi.dependencies.utils", name, _solve_generator, optional=True)
        for name in ("_solve_generator", "solve_generator")
    ),
]

INTEGRATION = Integration("fastapi", ["fastapi"], _SEAMS, {"fastapi": ">=0.169,<0.171"})
