"""Starlette's middleware, which is also FastAPI's. It is part of the integration for its tasks."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from itertools import pairwise
from types import FunctionType
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from otelhooks.kit import Layers, StandIn, called_from, contained, timing_seams, without_stand_in

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

_ADDED_BY_THE_FRAMEWORK = (
    "AppBodyLimitMiddleware",
    "AsyncExitStackMiddleware",
    "ExceptionMiddleware",
    "ExceptionTelemetryMiddleware",
    "RequestBodyLimitMiddleware",
    "ServerErrorMiddleware",
)
_MAX_LAYERS = 100
_AT_SETUP = "Starlette's middleware on a route or a mount, or in a stack with a plain function"

_layers = Layers("starlette")
_adapters: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""Each `BaseHTTPMiddleware` that has a stand-in for its function."""
_too_late_for: set[str] = set()
"""What we have come across that can be timed only if we see it being built."""


def _is_theirs(code: Any) -> bool:
    return f"{getattr(code, '__module__', '')}".startswith(("starlette.", "fastapi."))


def _is_listed(factory: Any) -> bool:
    return not (_is_theirs(factory) and getattr(factory, "__name__", "") in _ADDED_BY_THE_FRAMEWORK)


def _timed(layer: Any, inner: Any) -> Any:
    """`BaseHTTPMiddleware` goes by the function that it calls."""
    dispatch = without_stand_in(getattr(layer, "__dict__", {}).get("dispatch_func"))
    if dispatch is not None and _is_base_http_middleware(layer):
        _layers.when_telemetry_ends(_restore)
        _adapters[id(layer)] = layer
        vars(layer)["dispatch_func"] = StandIn(dispatch, _dispatch)
    return _layers.timed_asgi(layer, inner, named=dispatch)


def _is_base_http_middleware(layer: Any) -> bool:
    return any(cls.__module__ == "starlette.middleware.base" for cls in type(layer).__mro__)


def _restore() -> None:
    while _adapters:
        _, layer = _adapters.popitem()
        vars(layer)["dispatch_func"] = without_stand_in(layer.dispatch_func)


async def _dispatch(dispatch: Any, _: object, args: Any, kwargs: Any) -> Any:
    """Leave out the relaying of messages between `BaseHTTPMiddleware` and the view's task.

    Each message waits for its turn on the loop, behind the views of all the other requests.
    """
    bodies: dict[int, Any] = {}

    async def call_next(call_next: Any, _: object, args: Any, kwargs: Any) -> Any:
        response = await _off_the_clock(call_next, *args, **kwargs)
        if (body := getattr(response, "body_iterator", None)) is not None:
            response.body_iterator = _read_off_the_clock(body)
            bodies[id(response.body_iterator)] = body
        return response

    try:
        response = await dispatch(*args[:-1], StandIn(args[-1], call_next), **kwargs)
    except BaseException as error:
        _layers.end_call(error)
        raise
    if id(getattr(response, "body_iterator", None)) not in bodies:
        return StandIn(response, _send_its_own_answer)
    response.body_iterator = bodies[id(response.body_iterator)]
    _layers.end_call(None)
    return response


async def _send_its_own_answer(response: Any, _: object, args: Any, kwargs: Any) -> None:
    await response(*args, **kwargs)
    _layers.end_call(None)  # What follows is the wait for the view's background tasks.


@_layers.untimed
async def _off_the_clock(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return await function(*args, **kwargs)


async def _read_off_the_clock(body: Any) -> AsyncIterator[Any]:
    async with aclosing(body):
        while (chunk := await _off_the_clock(anext, body, None)) is not None:
            yield chunk


def _unpack(original: Any) -> Any:
    """Applications, routers, mounts and routes all unpack a `Middleware` to build its layer."""

    def unpack(self: Any) -> Any:
        factory, *rest = original(self)
        if not (called_from("starlette") or called_from("fastapi")) or not _is_listed(factory):
            return iter((factory, *rest))

        def build(*args: Any, **kwargs: Any) -> Any:
            is_by_name = len(args) == len(getattr(self, "args", ()))  # As in Starlette 0.37.
            app = kwargs["app"] if is_by_name else args[0]
            inner = _layers.untimed_asgi(app)
            if is_by_name:
                layer = factory(*args, **{**kwargs, "app": inner})
            else:
                layer = factory(inner, *args[1:], **kwargs)
            return app if layer is inner else _timed(layer, inner)

        return iter((build, *rest))

    return unpack


def _serve(original: Any) -> Any:
    """Every application's stack begins here, also one that was built before telemetry was on."""
    seen: WeakSet[Any] = WeakSet()

    async def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self not in seen:
            seen.add(self)
            _look_at(self, *args, **kwargs)
        return await original(self, *args, **kwargs)

    return call


@contained
def _look_at(outermost: Any, scope: Any, *_: Any, **__: Any) -> None:
    is_whole = _time_where_they_are(outermost)
    app = scope.get("app")  # There is none if the program has built this layer by hand.
    if app is not None and (not is_whole or _has_layers(getattr(app, "router", None))):
        _too_late_for.add(_AT_SETUP)


def _time_where_they_are(outermost: Any) -> bool:
    """Layers hold the next one as `app` by custom. We trust that if it leads to the innermost."""
    chain = [outermost]
    while type(chain[-1]).__name__ != "ExceptionMiddleware":
        inner = getattr(chain[-1], "__dict__", {}).get("app")
        if inner is None or len(chain) > _MAX_LAYERS:
            return False
        chain.append(inner)
    _layers.untimed_asgi(chain[-1])  # A layer of another application may send requests here.
    for inner, layer in pairwise(reversed(chain)):
        if not _is_listed(type(layer)):
            continue
        if _layers.untimed_asgi(inner) is not inner or _timed(layer, inner) is not layer:
            return False  # It would need a stand-in, for which it is too late.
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
    return type(app) is not FunctionType or not _is_theirs(app)


SEAMS = [
    *timing_seams(
        "starlette.middleware:Middleware", lambda: "".join(_too_late_for), __iter__=_unpack
    ),
    *timing_seams("starlette.middleware.errors:ServerErrorMiddleware", __call__=_serve),
]
