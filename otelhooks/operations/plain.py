"""A function's arguments as plain data, so that one guard reads the tools of any framework."""

import dataclasses
import sys
from collections import deque
from collections.abc import Mapping
from enum import Enum
from typing import Any

from otelhooks.core.text import Secret

_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
_LISTS = (list, tuple, set, frozenset, deque)
# Classes are named as (module, name), since a value of one exists only once it has been imported.
_SENT_AS_TEXT = (
    ("pathlib", "PurePath"),
    ("uuid", "UUID"),
    ("ipaddress", "_IPAddressBase"),
    ("pydantic.networks", "_BaseUrl"),
    ("pydantic.networks", "_BaseMultiHostUrl"),
    ("pydantic.networks", "NameEmail"),
    ("pydantic_core", "Url"),
    ("pydantic_core", "MultiHostUrl"),
)


def plain(value: Any) -> Any:
    """A copy of `value` made of dicts, lists, text and numbers. Unknown objects stay as they are.

    A pydantic model or a dataclass becomes a dict under its fields' real names. It is read from its
    attributes, so that no serializer, `exclude` or `SecretStr` hides what the function will get.
    """
    return _plain(value, ())


def fields_in(value: Any) -> Mapping[Any, Any] | None:
    """The real values in a mapping, a pydantic model or a dataclass. None for anything else."""
    if isinstance(value, Mapping):
        return value
    if _is_a(value, "pydantic.main", "BaseModel"):
        names, extra = type(value).model_fields, value.__pydantic_extra__ or {}
        return {**extra, **{name: each for name, each in vars(value).items() if name in names}}
    if _is_a(value, "pydantic.v1.main", "BaseModel"):
        return dict(vars(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        listed = (field.name for field in dataclasses.fields(value))
        return {name: getattr(value, name) for name in listed if hasattr(value, name)}
    return None


def _plain(value: Any, parents: tuple[int, ...]) -> Any:
    if type(value) in _SCALARS or id(value) in parents:
        return value
    parents = (*parents, id(value))
    if type(value) is dict:
        return _plain_fields(value, parents)
    if isinstance(value, Enum):
        return _plain(value.value, parents)
    if isinstance(value, _LISTS):
        return [_plain(each, parents) for each in value]
    if _is_a(value, "pydantic.root_model", "RootModel"):
        return _plain(value.root, parents)
    if (fields := fields_in(value)) is not None:
        return _plain_fields(fields, parents)
    if hasattr(type(value), "get_secret_value"):
        real = _plain(value.get_secret_value(), parents)
        return Secret(real) if isinstance(real, str) else real
    return _as_text(value)


def _plain_fields(fields: Mapping[Any, Any], parents: tuple[int, ...]) -> dict[Any, Any]:
    shown = {}
    for name, value in fields.items():
        key = name if type(name) is str else plain(name)
        shown[name if isinstance(key, list | dict) else key] = _plain(value, parents)
    return shown


def _as_text(value: Any) -> Any:
    """The text that a model would send for `value`, or `value` if it is not sent as text."""
    if _is_a(value, "datetime", "date") or _is_a(value, "datetime", "time"):
        return value.isoformat()
    if _is_a(value, "datetime", "timedelta") and (core := sys.modules.get("pydantic_core")):
        return core.to_jsonable_python(value)
    if _is_a(value, "re", "Pattern"):
        return value.pattern
    return str(value) if any(_is_a(value, *cls) for cls in _SENT_AS_TEXT) else value


def _is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
