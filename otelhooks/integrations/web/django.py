"""Django's middleware. It is part of the integration for its signals."""

from contextvars import ContextVar
from types import FunctionType
from typing import Any

from otelhooks.kit import Layers, Outcome, Subscribers, holding, timing_seams

# Django turns each of these into an answer in the 400s.
_ANSWERS: dict[str, Outcome] = {
    "django.core.exceptions.PermissionDenied": "deny",
    "django.http.response.Http404": "allow",
    "django.core.exceptions.BadRequest": "allow",
    "django.http.multipartparser.MultiPartParserError": "allow",
    "django.core.exceptions.SuspiciousOperation": "allow",
}
_EXCEPTIONS = "django.core.handlers.exception"
_PARTS = ("process_request", "process_response", "__call__", "__acall__")

_layers = Layers("django", control_flow=_ANSWERS)
_hooks = Subscribers("django", control_flow=_ANSWERS)
_stack: ContextVar[list[Any] | None] = ContextVar("otelhooks_django_middleware", default=None)
"""While a handler loads its middleware: the stand-ins so far, from the view outwards."""


def _load_middleware(original: Any) -> Any:
    def load_middleware(*args: Any, **kwargs: Any) -> Any:
        with holding(_stack, []):
            return original(*args, **kwargs)

    return load_middleware


def _convert_exception_to_response(original: Any) -> Any:
    """Django passes the view's caller through this, and then each layer."""

    def convert_exception_to_response(get_response: Any) -> Any:
        if (stack := _stack.get()) is None or _is_djangos_adapter(get_response):
            return original(get_response)
        if stack:
            stack.append(_layers.timed(get_response, stack[-1], parts=_parts(type(get_response))))
        else:
            stack.append(_layers.untimed(get_response))
        return original(stack[-1])

    return convert_exception_to_response


def _is_djangos_adapter(layer: Any) -> bool:
    """A factory that has nothing to do may return the `get_response` that it was given."""
    module = layer.__globals__.get("__name__") if type(layer) is FunctionType else None
    return module == _EXCEPTIONS or type(layer).__module__ == "asgiref.sync"


def _parts(cls: type) -> list[Any]:
    """Its own methods, and not those of `MiddlewareMixin`, which most layers share."""
    methods = [getattr(cls, name, None) for name in _PARTS]
    functions = [each for each in methods if type(each) is FunctionType]
    return [each for each in functions if not each.__qualname__.startswith("MiddlewareMixin.")]


def _adapt_method_mode(original: Any) -> Any:
    """Django passes `process_view` and its like through this, with no word on their kind."""

    def adapt_method_mode(self: Any, is_async: Any, method: Any, *args: Any, **kwargs: Any) -> Any:
        if _stack.get() is not None and not (args or kwargs):
            method = _hooks.timed_quickly(_hooks.counted("middleware", counts=False), method)
        return original(self, is_async, method, *args, **kwargs)

    return adapt_method_mode


def _response_for_exception(original: Any) -> Any:
    """An error's page and the mail to the admins are not the work of the layer around them."""
    untimed = _layers.untimed(original)
    return lambda *args, **kwargs: untimed(*args, **kwargs)


_BASE = "django.core.handlers.base"
_AT_SETUP = "Django's middleware"
SEAMS = [
    *timing_seams(
        f"{_BASE}:BaseHandler",
        _AT_SETUP,
        load_middleware=_load_middleware,
        adapt_method_mode=_adapt_method_mode,
    ),
    *timing_seams(_BASE, _AT_SETUP, convert_exception_to_response=_convert_exception_to_response),
    *timing_seams(_EXCEPTIONS, _AT_SETUP, response_for_exception=_response_for_exception),
]
