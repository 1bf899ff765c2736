"""Callbacks that only watch, and take an event's fields as keyword arguments."""

from collections.abc import Callable
from typing import Any

from otelhooks.core import payloads
from otelhooks.core.annotations import signature_of
from otelhooks.core.registry import HookRegistry, default


def register_display_callback(
    kind: str,
    fn: Callable[..., object],
    is_async: bool = False,
    *,
    registry: HookRegistry | None = None,
) -> str:
    """Subscribe a function that only watches, and takes an event's fields as its arguments.

    Args:
        kind: Any event's name, such as `"interaction"`.
        fn: Gets the fields that its parameters name, and may be async. A required parameter that
            the event lacks gets `None`, and `**kwargs` gets every field.
        is_async: Ignored. It is accepted for code that was written for PraisonAI.
        registry: Where to subscribe, if not in the default registry.

    Returns:
        An id for `remove_hook`.
    """
    parameters = signature_of(fn).parameters.values()
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]

    def call(event: Any) -> object:
        values = _fields(event) if takes_all else {}
        for p in named:
            values[p.name] = getattr(event, p.name, None if p.default is p.empty else p.default)
        return fn(*(values.pop(p.name) for p in named if p.kind is p.POSITIONAL_ONLY), **values)

    return (registry or default).table.add(kind, call, observe=True, adapts=fn)


def _fields(event: object) -> dict[str, Any]:
    found = event.to_dict() if isinstance(event, payloads.HookInput) else payloads.fields_of(event)
    return {str(name): value for name, value in found.items()}
