"""Starlette's middleware, which is also FastAPI's. It is part of the integration for its tasks."""

from itertools import pairwise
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

_layers = Layers("starlette")
_adapters: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""Each `BaseHTTPMiddleware` that has a stand-in for its function."""


def _is_listed(factory: Any) -> bool:
    is_theirs = f"{getattr(factory, '__module__', '')}".startswith(("starlette.", "fastapi."))
    return not (is_theirs and getattr(factory, "__name__", "") in _ADDED_BY_THE_FRAMEWORK)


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
    if len(args) != 2:
        return await dispatch(*args, **kwargs)
    (request, call_next), clock = args, _layers.clock()
    relayed = []

    async def off_the_clock(call_next: Any, _: object, args: Any, kwargs: Any) -> Any:
        clock.leave()
        try:
            response = await call_next(*args, **kwargs)
        finally:
            clock.enter()
        relayed.append(id(_body_of(response)))
        return response

    has_more_to_do = False
    try:
        response = await dispatch(request, StandIn(call_next, off_the_clock), **kwargs)
        has_more_to_do = id(_body_of(response)) not in relayed
        return response
    finally:
        if not has_more_to_do:
            clock.leave()


def _body_of(response: Any) -> Any:
    return getattr(response, "body_iterator", response)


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
            _time_where_they_are(self)
        return await original(self, *args, **kwargs)

    return call


@contained
def _time_where_they_are(outermost: Any) -> None:
    """Layers hold the next one as `app` by custom. We trust that if it leads to the innermost."""
    chain = [outermost]
    while type(chain[-1]).__name__ != "ExceptionMiddleware":
        inner = getattr(chain[-1], "__dict__", {}).get("app")
        if inner is None or len(chain) > _MAX_LAYERS:
            return
        chain.append(inner)
    _layers.untimed_asgi(chain[-1])  # A layer of another application may send requests here.
    for inner, layer in pairwise(reversed(chain)):
        if not _is_listed(type(layer)):
            continue
        if _layers.untimed_asgi(inner) is not inner or _timed(layer, inner) is not layer:
            return  # It would need a stand-in, for which it is too late.


_AT_SETUP = "Starlette's middleware on a route or a mount, or in a stack with a plain function"
SEAMS = [
    *timing_seams("starlette.middleware:Middleware", _AT_SETUP, __iter__=_unpack),
    *timing_seams("starlette.middleware.errors:ServerErrorMiddleware", __call__=_serve),
]
