"""The middleware and signals of aiohttp's server.

A running server holds `Application._handle` as a bound method, so a patch of that would come too
late. Our seams are what it looks up for each request.
"""

from collections.abc import Iterator
from functools import lru_cache, partial
from types import MethodType
from typing import Any

from otelhooks.kit import (
    ContainerOverlay,
    Integration,
    Outcome,
    Overlay,
    Seam,
    StandIn,
    Subscribers,
    Verdict,
    asks_for_identity,
    called_from,
    rebound,
    timing_seams,
    without_overlay,
)

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

_WEB_APP = "aiohttp.web_app"
_SIGNALS = ("on_response_prepare", "on_startup", "on_shutdown", "on_cleanup")
_ANSWERS: dict[str, Outcome] = {"aiohttp.web_exceptions.HTTPException": "allow"}

_receivers = Subscribers("aiohttp", ["aiohttp"], control_flow=_ANSWERS)
_layers = Subscribers("aiohttp", control_flow=_ANSWERS)  # Listed, so aiohttp's own count too.


def _may_answer(_: object, error: BaseException | None) -> Verdict | None:
    """Middleware that answers by itself has denied nothing."""
    return Verdict("allow") if error is None else None


def _timed_layer(function: Any, **options: Any) -> Any:
    event = _layers.counted("middleware")
    return _layers.timed(event, function, _may_answer, inner="handler", **options)


def _needs_the_view_itself(layer: Any, handler: Any) -> bool:
    """The innermost layer may ask whether `handler is login`. Then it is better left untimed."""
    return type(handler) is not partial and asks_for_identity(layer, "handler")


def _call_new_style(middleware: Any, _: object, args: Any, kwargs: Any) -> Any:
    if _needs_the_view_itself(middleware, kwargs.get("handler")):
        return middleware(*args, **kwargs)
    return _timed_layer(middleware)(*args, **kwargs)


async def _call_old_style(factory: Any, _: object, args: Any, kwargs: Any) -> Any:
    """For each request, `factory(app, handler)` makes a handler that wraps the one it is given."""
    app, inner = without_overlay(args[0]), args[1]
    if _needs_the_view_itself(factory, inner):
        return await factory(app, inner)
    next_handler = inner

    def call_next(_: object, __: object, args: Any, kwargs: Any) -> Any:
        return next_handler(*args, **kwargs)

    given = StandIn(inner, call_next)
    timed_factory = _layers.timed(_layers.counted("middleware_factory"), factory)
    made = await timed_factory(app, given)
    if made is given:
        return inner

    def as_new_style(*args: Any, handler: Any, **kwargs: Any) -> Any:
        nonlocal next_handler
        next_handler = handler  # This one stops the clock.
        return made(*args, **kwargs)

    def call_made(_: object, __: object, args: Any, kwargs: Any) -> Any:
        return _timed_layer(as_new_style, subscriber=made)(*args, **kwargs, handler=inner)

    return StandIn(made, call_made)


def _timed_layers(app: Any) -> Iterator[tuple[Any, bool]]:
    listed = set(map(id, app.middlewares))  # aiohttp adds a layer of its own.
    for layer, is_new_style in app._middlewares_handlers:
        call = _call_new_style if is_new_style else _call_old_style
        yield StandIn(layer, call) if id(layer) in listed else layer, is_new_style


class _AppsProperty(property):
    """Unlike a plain property, it can be given the attributes of the one that it replaces."""


def _apps(original: Any) -> Any:
    def apps(match_info: Any) -> Any:
        found = original.__get__(match_info)
        if not called_from(_WEB_APP):
            return found
        # `_handle` builds the chain of middleware from these.
        return tuple([Overlay(app, _middlewares_handlers=_timed_layers(app)) for app in found])

    return _AppsProperty(apps)


def _cache_of_our_own(original: Any) -> Any:
    """aiohttp's may hold chains that were built without stand-ins, and must keep none with them."""
    return lru_cache(**original.cache_parameters())(original.__wrapped__)


def _timed_receiver(event: Any, app: Any, receiver: Any) -> Any:
    contexts = app.cleanup_ctx
    if type(receiver) is MethodType and receiver.__self__ is contexts:  # It runs each of them.
        time = partial(_receivers.timed_with_teardown, "cleanup_ctx")
        return rebound(receiver, ContainerOverlay(contexts, time))
    return _receivers.timed(event, receiver)


def _send(original: Any) -> Any:
    from aiohttp.web_app import Application

    async def send(signal: Any, /, *args: Any, **kwargs: Any) -> Any:
        app = getattr(signal, "_owner", None)
        if issubclass(type(app), Application):  # The client's tracing has such signals too.
            name = next((name for name in _SIGNALS if getattr(app, name) is signal), None)
            if name is not None:
                time = partial(_timed_receiver, _receivers.counted(name), app)
                signal = ContainerOverlay(signal, time)
        return await original(signal, *args, **kwargs)

    return send


_SEAMS = [
    Seam(
        _WEB_APP,
        "_cached_build_middleware",
        _cache_of_our_own,
        optional=True,
        only_times=True,
        is_plain=True,
    ),
    *timing_seams("aiohttp.web_urldispatcher:UrlMappingMatchInfo", apps=_apps),
    *timing_seams(f"{_WEB_APP}:Signal", send=_send),
]

INTEGRATION = Integration("aiohttp", [_WEB_APP], _SEAMS, {"aiohttp": "==3.14.*"})
