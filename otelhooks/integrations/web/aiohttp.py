"""The middleware and signals of aiohttp's server, and the tracing signals of its client.

A running server holds `Application._handle` as a bound method, so a patch of that would come too
late. Our seams are what it looks up for each request.
"""

import sys
from collections.abc import Sequence
from functools import lru_cache, partial, update_wrapper
from inspect import iscoroutinefunction
from types import MethodType
from typing import Any

from otelhooks.kit import (
    ContainerOverlay,
    Integration,
    Layers,
    Outcome,
    Overlay,
    Seam,
    StandIn,
    Subscribers,
    asks_for_identity,
    called_from,
    contained,
    rebound,
    run_now,
    timing_seams,
    without_overlay,
    without_stand_in,
)

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

_WEB_APP, _TRACING = "aiohttp.web_app", "aiohttp.tracing"
_SIGNALS = ("on_response_prepare", "on_startup", "on_shutdown", "on_cleanup")
_ANSWERS: dict[str, Outcome] = {"aiohttp.web_exceptions.HTTPException": "allow"}

_receivers = Subscribers("aiohttp", ["aiohttp"], control_flow=_ANSWERS, keeps_current_span=True)
_layers = Layers("aiohttp", control_flow=_ANSWERS)


async def _timed_chain(view: Any, apps: Sequence[Any], is_cached: bool = False) -> Any:
    """The middleware around a view, built as aiohttp builds it, with each listed layer timed.

    For its cache, aiohttp takes every layer to be new-style.
    """
    handler, inner = view, None
    for app in reversed(apps):
        listed = set(map(id, app.middlewares))  # aiohttp adds a layer of its own.
        for layer, is_new_style in app._middlewares_handlers:
            is_timed = id(layer) in listed
            if without_stand_in(handler) is view and asks_for_identity(layer, "handler"):
                # A stand-in would change the answer to `handler is login`.
                handler, inner, is_timed = view, None, False
            if is_timed and inner is None:
                handler = inner = _untimed(handler)
            if is_new_style or is_cached:
                made = update_wrapper(partial(layer, handler=handler), without_stand_in(handler))
            else:
                factory = _receivers.timed(_receivers.counted("middleware_factory"), layer)
                made = await factory(app, handler)
            if is_timed and made is not handler:
                made = inner = _layers.timed(made, inner)
            handler = made
    return handler


def _untimed(view: Any) -> Any:
    """What a view returns may be no coroutine, but a task or an instance of `web.View`."""

    async def call(view: Any, _: object, args: Any, kwargs: Any) -> Any:
        return await view(*args, **kwargs)

    return _layers.untimed(view if iscoroutinefunction(view) else StandIn(view, call))


def _cache_of_our_own(original: Any) -> Any:
    """aiohttp's may hold chains that were built without stand-ins, and must keep none with them."""

    def build(view: Any, apps: tuple[Any, ...]) -> Any:
        return run_now(_timed_chain(view, list(map(without_overlay, apps)), is_cached=True))

    return lru_cache(**original.cache_parameters())(build)


class _AppsProperty(property):
    """Unlike a plain property, it can be given the attributes of the one that it replaces."""


def _apps(original: Any) -> Any:
    """For a 404 or old-style middleware, `_handle` skips the cache and reads each app's layers.

    It finds just one, which runs the timed chain.
    """

    def apps(match_info: Any) -> Any:
        found = original.__get__(match_info)
        if not (found and called_from(_WEB_APP)):
            return found

        async def run_chain(request: Any, handler: Any) -> Any:
            return await (await _timed_chain(handler, found))(request)

        root = Overlay(found[0], _middlewares_handlers=[(run_chain, True)])
        return root, *[Overlay(app, _middlewares_handlers=()) for app in found[1:]]

    return _AppsProperty(apps)


def _timed_receiver(event: Any, app: Any, receiver: Any) -> Any:
    contexts = app.cleanup_ctx
    if type(receiver) is MethodType and receiver.__self__ is contexts:  # It runs each of them.
        time = partial(_receivers.timed_with_teardown, "cleanup_ctx")
        return rebound(receiver, ContainerOverlay(contexts, time))
    return _receivers.timed(event, receiver)


def _timing_of(signal: Any) -> Any:
    """What gives each receiver its stand-in. None for a signal that is not aiohttp's."""
    owner, server = getattr(signal, "_owner", None), sys.modules.get(_WEB_APP)
    if issubclass(type(owner), sys.modules[_TRACING].TraceConfig):
        name = next((name for name, each in vars(owner).items() if each is signal), None)
        return name and partial(_receivers.timed, _receivers.counted(name.lstrip("_")))
    if server is not None and issubclass(type(owner), server.Application):
        name = next((name for name in _SIGNALS if getattr(owner, name) is signal), None)
        return name and partial(_timed_receiver, _receivers.counted(name), owner)
    return None


def _send(original: Any) -> Any:
    async def send(signal: Any, /, *args: Any, **kwargs: Any) -> Any:
        if signal and (time := contained(_timing_of)(signal)):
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
    *timing_seams(f"{_TRACING}:Signal", send=_send),
]

INTEGRATION = Integration("aiohttp", [_TRACING], _SEAMS, {"aiohttp": "==3.14.*"})
