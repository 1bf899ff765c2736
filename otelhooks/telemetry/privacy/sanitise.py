"""Turns any Python value into one that every exporter can encode, within fixed caps."""

import dataclasses
import json
import math
import re
from bisect import bisect
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import islice
from pathlib import PurePath
from typing import Any
from uuid import UUID

from otelhooks.core.interrupts import let_through
from otelhooks.core.text import Secret
from otelhooks.telemetry.privacy.secrets import MASK, Secrecy, is_count, masked_in_text, secrecy

Scalar = str | bool | int | float

MAX_NAME = 256
MAX_TEXT = 8192
MAX_DEPTH = 8
MAX_ITEMS = 100
SHORTEST_CUT = 200

_TEXTUAL = (UUID, PurePath, Decimal, date, time, timedelta)
_A_NAME = re.compile(r"[\w.-]{1,64}")
_A_WORD = re.compile(r"[\w.:/<>-]*", re.ASCII)


def is_word(value: str) -> bool:
    """Whether `value` is short and plain, as most names and ids are, and so needs no sanitising."""
    is_short = len(value) <= 128 and value.isascii()
    return is_short and (value.isidentifier() or _A_WORD.fullmatch(value) is not None)


def text(value: str, limit: int = MAX_TEXT) -> str:
    if len(value) > limit:
        value = value[: limit - 1] + "…"
    # One lone surrogate would lose the whole batch that it is exported in.
    return value if value.isascii() else value.encode("utf-8", "replace").decode()


def name(value: object) -> str:
    if type(value) is str and is_word(value):
        return value
    found = scalar(value)
    return text(type(value).__qualname__ if found is None else str(found), MAX_NAME)


def scalar(value: object) -> Scalar | None:
    """`value` as one string, number or boolean, or None if it is more than that."""
    if type(value) is str and is_word(value):
        return value
    if isinstance(value, Enum):
        return scalar(value.value) if isinstance(value.value, str) else text(value.name)
    if isinstance(value, str):
        # Masked before it is cut, since a URL's password is known by the @ after it.
        return text(masked_in_text(str.__str__(value)[: 2 * MAX_TEXT]))
    if isinstance(value, bool):
        return value
    if isinstance(value, int):
        bits = value.bit_length()
        return int(value) if bits < 64 else str(int(value)) if bits < 1024 else f"<{bits}-bit int>"
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    return text(str(value)) if isinstance(value, _TEXTUAL) else None


def plain(value: object, secret: Secrecy = None) -> Any:
    """`value` as scalars, lists and dicts, with secrets masked. It never calls `repr`."""
    return _Walk().copy(value, (), secret)


def attribute(value: Any) -> Scalar:
    """`value` as an attribute.

    A nested one becomes JSON: older SDKs and most backends drop maps.
    """
    found = scalar(value)
    return text(as_json(shortened(value))) if found is None else found


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def shortened(value: Any) -> Any:
    """A plain value with its longest strings cut, if its JSON then fits in `MAX_TEXT`."""
    if len(as_json(value)) <= MAX_TEXT:
        return value
    lengths = range(SHORTEST_CUT, MAX_TEXT)
    fitting = bisect(lengths, MAX_TEXT, key=lambda length: len(as_json(cut(value, length))))
    return cut(value, lengths[max(fitting - 1, 0)])


def cut(value: Any, length: int) -> Any:
    """A plain value with no string longer than `length`."""
    if isinstance(value, dict):
        return {key: cut(item, length) for key, item in value.items()}
    if isinstance(value, list):
        return [cut(item, length) for item in value]
    return text(value, length) if isinstance(value, str) else value


def type_name(value: object) -> str:
    kind = type(value)
    module = "" if kind.__module__ == "builtins" else f"{kind.__module__}."
    return text(module + kind.__qualname__, MAX_NAME)


class _Walk:
    """Copies one nested value, and cuts it short once `MAX_TEXT` characters are used up."""

    def __init__(self) -> None:
        self._room = MAX_TEXT

    def copy(self, value: object, path: tuple[int, ...], secret: Secrecy) -> Any:
        try:
            found = scalar(value)
            secret = "always" if type(value) is Secret else secret
            if secret == "always" or (secret and isinstance(found, str) and not is_count(found)):
                found = MASK
            self._room -= len(found) + 1 if isinstance(found, str) else 4
            if found is not None or value is None:
                return found
            if id(value) in path:
                return "<cycle>"
            if len(path) >= MAX_DEPTH:
                return "<too deep>"
            return self._container(value, (*path, id(value)), secret)
        except Exception as error:  # A property or an iterator of the user's raised.
            let_through(error)
            return f"<{type_name(value)}>"

    def _container(self, value: Any, path: tuple[int, ...], secret: Secrecy) -> Any:
        if isinstance(value, list | tuple | set | frozenset | deque):
            items = [
                self.copy(item, path, secrecy(key) or secret)
                for key, item in _named_items(value)
                if self._room > 0
            ]
            return items if len(items) == len(value) else [*items, "…"]
        if isinstance(value, BaseException):
            return scalar(f"{type_name(value)}: {value}")
        pairs = _fields(value)
        if pairs is None:
            return f"<{type_name(value)}>"
        copied: dict[str, Any] = {}
        listed = [(name(key), item) for key, item in islice(pairs, MAX_ITEMS + 1)]
        # As in {"name": "Authorization", "value": ...}.
        label = next((_as_name(item) for key, item in listed if key.lower() in ("name", "key")), "")
        for key, item in listed:
            if self._room <= 0 or len(copied) >= MAX_ITEMS:
                return {**copied, "…": "…"}
            self._room -= len(key)
            known_as = label if label and key.lower() == "value" else key
            copied[key] = self.copy(item, path, secrecy(known_as) or secret)
        return copied


def _named_items(sequence: Any) -> Iterable[tuple[str, Any]]:
    """Each item with its name, if it has one: in a named tuple, in a pair or after a flag."""
    items = list(islice(sequence, MAX_ITEMS))
    if hasattr(type(sequence), "_fields"):
        return zip(sequence._fields, items, strict=False)
    before = ["", *map(_as_name, items)]
    names = before if len(items) == 2 else [n if n.startswith("--") else "" for n in before]
    return zip(names, items, strict=False)


def _as_name(value: object) -> str:
    return str.__str__(value) if isinstance(value, str) and _A_NAME.fullmatch(value) else ""


def _fields(value: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, type):
        return None
    if dataclasses.is_dataclass(value):
        return ((f.name, getattr(value, f.name, None)) for f in dataclasses.fields(value))
    if hasattr(type(value), "__pydantic_fields_set__"):
        return dict(vars(value)).items()
    return None
