"""Between a tool's real arguments and the plain data that hooks read and rewrite."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from otelhooks.core.context import holding
from otelhooks.core.interrupts import let_through
from otelhooks.core.values import differs
from otelhooks.operations.plain import fields_in, plain
from otelhooks.patching.introspect import parameters

__all__ = ["Conversion", "defaults_of", "plain", "with_originals"]

_offered: "ContextVar[Conversion | None]" = ContextVar("otelhooks_conversion", default=None)


class Conversion:
    """A library's conversion of a tool's arguments, done early so that guards can see the values.

    For a library that converts and calls in one function. When it comes to convert, `replay` gives
    it this outcome, so that validators run once and the function gets the objects that were judged.
    """

    value: Any = None
    error: Exception | None = None

    def __init__(self, converter: object, convert: Callable[[], Any]) -> None:
        """Run `convert`, and keep its value or its error. `converter` is the tool or validator."""
        self._converter = converter
        try:
            with holding(_offered, None):
                self.value = convert()
        except Exception as error:
            let_through(error)
            self.error = error

    def offered(self) -> AbstractContextManager[None]:
        """A block in which the first `replay` for the converter gives this outcome."""
        return holding(_offered, self)

    @staticmethod
    def replay(convert: Any, converter: object, args: Any, kwargs: Any) -> Any:
        """A seam's wrapper for the method that converts."""
        offer = _offered.get()
        if offer is None or offer._converter is not converter:
            return convert(*args, **kwargs)
        offer._converter = None
        return offer.outcome()

    def outcome(self) -> Any:
        """Return the value, or raise the error."""
        if self.error is not None:
            raise self.error
        return self.value


def defaults_of(function: Any) -> dict[str, Any]:
    """The defaults in a function's signature, which a tool's schema may lack or contradict."""
    try:
        listed = parameters(function)
    except (TypeError, ValueError) as error:
        # It is not hashable, or it is a built-in with no signature.
        let_through(error)
        return {}
    return {
        name: p.default for name, p in listed.items() if p.default is not inspect.Parameter.empty
    }


def with_originals(new: Any, old: Any, wanted: Any) -> Any:
    """`new`, with the objects of `old` wherever `wanted`, the hooks' rewrite, left them alone.

    A validator may change a value each time that it sees it, as one that turns euros into cents
    does. What a guard saw and let through must not be changed again.
    """
    if not differs(plain(old), wanted):
        return old
    if isinstance(new, list) and isinstance(old, list) and isinstance(wanted, list):
        is_aligned = len(new) == len(old) == len(wanted)
        return list(map(with_originals, new, old, wanted)) if is_aligned else new
    fresh, originals = fields_in(new), fields_in(old)
    if fresh is None or originals is None or not isinstance(wanted, Mapping):
        return new
    kept = {
        name: with_originals(fresh[name], originals[name], wanted[name])
        for name in fresh.keys() & originals.keys() & wanted.keys()
    }
    if isinstance(new, Mapping):
        return {**new, **kept} if type(new) is dict else new
    for name in kept.keys() - getattr(new, "model_fields_set", kept.keys()):
        # A model with an `__init__` of its own knows a field only by its alias.
        if differs(plain(kept[name]), wanted[name]):
            raise ValueError(f"{type(new).__name__} ignored the rewrite of {name}")
    for name, value in kept.items():
        if value is not fresh[name]:
            object.__setattr__(new, name, value)  # It may be frozen, or validate assignments.
    return new
