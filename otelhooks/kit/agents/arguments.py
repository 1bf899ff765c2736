"""A tool's arguments as it will get them: converted by its JSON schema, or rewritten by hooks."""

import json
from collections.abc import Mapping
from typing import Any

from otelhooks.core.interrupts import suppress
from otelhooks.core.values import differs
from otelhooks.operations.plain import fields_in, plain

_TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "boolean": bool,
    "integer": int,
    "number": (int, float),
    "array": list,
    "object": dict,
    "null": type(None),
}
_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0", "0.0"), False),
}
_MAX_REFERENCES = 16


def converted(arguments: dict[str, Any], schema: Any, with_defaults: bool) -> dict[str, Any]:
    """`arguments` with numbers, booleans and JSON that came as text converted, as pydantic would.

    A value that fits no type of its schema is left as it is.
    """

    def convert(value: Any, node: Any) -> Any:
        options = _alternatives(node, schema, _MAX_REFERENCES)
        fitting = next((option for kind, option in options if _is(value, kind)), None)
        for kind, option in options if fitting is None else ():
            with suppress(ValueError, LookupError, OverflowError, RecursionError):
                value, fitting = _as(kind, value), option
                break
        if fitting is not None and isinstance(value, list):
            return [convert(item, fitting.get("items")) for item in value]
        if fitting is None or not isinstance(value, dict):
            return value
        properties = fitting.get("properties") or {}
        others = fitting.get("additionalProperties")
        members = {key: convert(item, properties.get(key, others)) for key, item in value.items()}
        for key, about in properties.items() if with_defaults else ():
            if isinstance(about, Mapping) and "default" in about:
                members.setdefault(key, about["default"])
        return members

    result: dict[str, Any] = convert(arguments, schema)
    return result


def _alternatives(node: Any, root: Any, references: int) -> list[tuple[str, Mapping[str, Any]]]:
    """Each type that `node` allows, with the schema for it."""
    if not isinstance(node, Mapping) or not references:
        return []
    if isinstance(path := node.get("$ref"), str):
        target = root
        for step in path.split("/")[1:]:
            target = target.get(step) if isinstance(target, Mapping) else None
        return _alternatives(target, root, references - 1)
    branches = [each for key in ("anyOf", "any_of", "oneOf", "allOf") for each in node.get(key, ())]
    kinds = node.get("type") or ("object" if "properties" in node else [])
    # Gemini writes the types in capitals.
    own = [(str(kind).lower(), node) for kind in (kinds if isinstance(kinds, list) else [kinds])]
    return own + [found for each in branches for found in _alternatives(each, root, references - 1)]


def _is(value: object, kind: str) -> bool:
    is_a_boolean_for_a_number = isinstance(value, bool) and kind != "boolean"
    return isinstance(value, _TYPES.get(kind, ())) and not is_a_boolean_for_a_number


def _as(kind: str, value: Any) -> Any:
    if kind == "boolean":
        return _BOOLEANS[str(value).strip().lower()]
    if kind == "integer" and isinstance(value, str | float | bool):
        with suppress(ValueError):
            return int(str(value))  # Not by way of a float, which would round a long one.
        if (number := float(value)).is_integer():
            return int(number)
    if kind == "number" and isinstance(value, str | bool):
        return float(value)
    if kind in ("array", "object") and isinstance(value, str):
        parsed = json.loads(value)
        if _is(parsed, kind):
            return parsed
    raise ValueError(f"not of type {kind}")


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
