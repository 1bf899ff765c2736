"""Django's middleware. It is part of the integration for its signals.

Django wraps the view's caller, and then each layer, in a small function that converts exceptions
to responses. At a handler's first request we follow that chain, and have each converter call a
stand-in. So it does not matter when the handler was made, and all of it can be taken back.
"""

import gc
from collections.abc import Iterator
from types import CellType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from otelhooks.kit import (
    Layers,
    Outcome,
    Subscribers,
    contained,
    timing_seams,
    warn_once,
    without_stand_in,
)

# Django turns each of these into an answer in the 400s.
_ANSWERS: dict[str, Outcome] = {
    "django.core.exceptions.PermissionDenied": "deny",
    "django.http.response.Http404": "allow",
    "django.core.exceptions.BadRequest": "allow",
    "django.http.multipartparser.MultiPartParserError": "allow",
    "django.core.exceptions.SuspiciousOperation": "allow",
}
_PARTS = ("process_request", "process_response", "__call__", "__acall__")
_ADAPTERS = {"SyncToAsync": "func", "AsyncToSync": "awaitable"}
"""asgiref's classes, and where each keeps the function that it adapts."""
_SENTRYS_WRAPPER = "sentry_sdk.integrations.django.middleware"
_MAX_DEPTH, _MAX_OBJECTS = 6, 10_000
_LOST = (
    "otelhooks: can't see where %s keeps get_response, so it and the layers inside are not timed"
)

_layers = Layers("django", control_flow=_ANSWERS)
_hooks = Subscribers("django", control_flow=_ANSWERS, keeps_current_span=True)
_chains: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
"""The id of each handler's chain that is timed."""


def _get_response(original: Any) -> Any:
    def get_response(self: Any, *args: Any, **kwargs: Any) -> Any:
        if _chains.get(self) != id(self._middleware_chain):
            _time(self)
        return original(self, *args, **kwargs)

    return get_response


def _get_response_async(original: Any) -> Any:
    get_response = _get_response(original)

    async def get_response_async(*args: Any, **kwargs: Any) -> Any:
        return await get_response(*args, **kwargs)

    return get_response_async


def _time(handler: Any) -> None:
    """Two first requests may both get here. That does no harm: each replaces the other's work."""
    _layers.when_telemetry_ends(_restore)
    _put_in_stand_ins(handler)
    _chains[handler] = id(handler._middleware_chain)


@contained
def _put_in_stand_ins(handler: Any) -> None:
    inner = None
    for place in _places_in(handler):
        layer = without_stand_in(place.cell_contents)
        if inner is None:
            place.cell_contents = inner = _layers.untimed(layer)
            if getattr(layer, "__self__", None) is not handler:
                name = getattr(layer, "__qualname__", type(layer).__qualname__)
                warn_once(_LOST, _LOST, name)
        elif not _is_converter(layer) and type(layer).__name__ not in _ADAPTERS:
            # Otherwise its factory had nothing to do, and has returned what it was given.
            place.cell_contents = inner = _layers.timed(layer, inner, parts=_parts(layer))
    for holder, key in _hooks_of(handler):
        event = _hooks.counted("middleware", counts=False)
        holder[key] = _hooks.timed_quickly(event, without_stand_in(holder[key]))


def _restore() -> None:
    while _chains:
        handler, _ = _chains.popitem()
        for place in _places_in(handler):
            place.cell_contents = without_stand_in(place.cell_contents)
        for holder, key in _hooks_of(handler):
            holder[key] = without_stand_in(holder[key])


def _places_in(handler: Any) -> list[CellType]:
    """Where each converter keeps what it calls, from the view outwards."""
    places: list[CellType] = []
    seen: set[int] = set()

    def follow(holder: Any) -> None:
        for converter in _converters_held_by(holder, handler):
            place = converter.__closure__[converter.__code__.co_freevars.index("get_response")]
            if id(place) not in seen:
                seen.add(id(place))
                follow(without_stand_in(place.cell_contents))
                places.append(place)

    follow(handler._middleware_chain)
    return places


def _converters_held_by(holder: Any, handler: Any) -> list[Any]:
    """The nearest ones. A layer may keep `get_response` under any name, or in a closure."""
    found = [holder]
    for _ in range(_MAX_DEPTH):
        if converters := list(filter(_is_converter, found)):
            return converters
        found = [each for x in found[:_MAX_OBJECTS] if x is not handler for each in _held_by(x)]
    return []


def _held_by(holder: Any) -> list[Any]:
    """What an object refers to, but for what all its kind share. This runs none of its code."""
    if type(holder) is FunctionType:
        return [*(holder.__closure__ or ()), holder.__defaults__, vars(holder)]
    return [] if issubclass(type(holder), type | ModuleType) else gc.get_referents(holder)


def _is_converter(function: Any) -> bool:
    name = function.__code__.co_qualname if type(function) is FunctionType else None
    return name == "convert_exception_to_response.<locals>.inner"


def _parts(layer: Any) -> list[Any]:
    """Its own methods, and not those of `MiddlewareMixin`, which most layers share."""
    if getattr(type(layer).__call__, "__module__", "") == _SENTRYS_WRAPPER:
        layer = getattr(layer, "_inner", layer)
    methods = [layer, *(getattr(type(layer), name, None) for name in _PARTS)]
    functions = [each for each in methods if type(each) is FunctionType]
    return [each for each in functions if not each.__qualname__.startswith("MiddlewareMixin.")]


def _hooks_of(handler: Any) -> Iterator[tuple[Any, Any]]:
    """The container and the key of each `process_view` and its like."""
    for kind in "view", "template_response", "exception":
        for at, hook in enumerate(hooks := getattr(handler, f"_{kind}_middleware") or []):
            name = _ADAPTERS.get(type(hook).__name__)
            yield (vars(hook), name) if name else (hooks, at)


def _response_for_exception(original: Any) -> Any:
    """An error's page and the mail to the admins are not the work of the layer around them."""
    untimed = _layers.untimed(original)
    return lambda *args, **kwargs: untimed(*args, **kwargs)


SEAMS = [
    *timing_seams(
        "django.core.handlers.base:BaseHandler",
        get_response=_get_response,
        get_response_async=_get_response_async,
    ),
    *timing_seams("django.core.handlers.exception", response_for_exception=_response_for_exception),
]
