"""Between a tool's real arguments and the plain data that hooks read and rewrite."""

import inspect
from collections.abc import Mapping
from typing import Any

from otelhooks.core.snapshots import differs
from otelhooks.operations.plain import fields_in, plain
from otelhooks.patching.introspect import parameters

__all__ = ["defaults_of", "plain", "with_originals"]


def defaults_of(function: Any) -> dict[str, Any]:
    """The defaults in a function's signature, which a tool's schema may lack or contradict."""
    try:
        listed = parameters(function)
    except (TypeError, ValueError):  # It is not hashable, or it is a built-in with no signature.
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
    for name, value in kept.items():
        if value is not fresh[name]:
            object.__setattr__(new, name, value)  # It may be frozen, or validate assignments.
    return new
