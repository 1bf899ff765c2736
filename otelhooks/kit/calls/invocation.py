"""The arguments of one call of a library's function, read and changed by name or by path."""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter
from typing import Any

from otelhooks.patching.introspect import (
    arguments_of,
    field,
    parameters,
    positional_names,
    variadic_names,
)

Reading = str | Callable[..., Any]
"""Says where a value is: a path such as "self.name", or a function that computes it.

A path starts with a name, and so is each of the function's parameters. The names are `self` for the
library's object, those of the call's arguments, and `operation` for our own object for the call.
"""


class Invocation:
    """One call of a library's function, which has not been made yet."""

    def __init__(self, function: Any, instance: Any, args: Any, kwargs: Any) -> None:
        self.instance = instance
        """The object whose method is called, or None for a function."""
        self.arguments = arguments_of(function, args, kwargs)
        """The call's arguments by name, as the caller gave them."""
        self._function, self._args, self._kwargs = function, list(args), dict(kwargs)

    def read(self, reading: Reading | None, **more: Any) -> Any:
        """The value that `reading` points to. `more` has further names for it, such as `result`."""
        if callable(reading):
            return reading(**{name: self._named(name, more) for name in parameters(reading)})
        if not isinstance(reading, str):
            return reading
        name, _, rest = reading.partition(".")
        return field(self._named(name, more), rest) if rest else self._named(name, more)

    def replace(self, path: str, value: Any) -> None:
        """Call the function with another value for an argument, or for a path into one.

        The caller's objects stay as they are: each along the path is copied.
        """
        name, _, rest = path.partition(".")
        if rest:
            value = with_value(self._named(name, {}), rest, value)
        positions, kind = positional_names(self._function), variadic_names(self._function).get(name)
        if name in positions[: len(self._args)]:
            self._args[positions.index(name)] = value
        elif kind is Parameter.VAR_POSITIONAL:
            self._args[len(positions) :] = value
        elif kind is Parameter.VAR_KEYWORD:
            named = parameters(self._function)
            self._kwargs = {k: v for k, v in self._kwargs.items() if k in named} | value
        else:
            self._kwargs[name] = value

    def _named(self, name: str, more: Mapping[str, Any]) -> Any:
        if name in more:
            return more[name]
        if name == "self":
            return self.instance
        named, kind = parameters(self._function), variadic_names(self._function).get(name)
        if kind is Parameter.VAR_POSITIONAL:
            return tuple(self._args[len(positional_names(self._function)) :])
        if kind is Parameter.VAR_KEYWORD:
            return {key: value for key, value in self._kwargs.items() if key not in named}
        if name in self.arguments:
            return self.arguments[name]
        if name == "operation":
            return self
        if name in named:
            return None if named[name].default is Parameter.empty else named[name].default
        check_names(self._function, [name])
        return None

    def _require(self, path: str, more: Mapping[str, Any]) -> None:
        """Raise if a part of the path is missing, and not merely None."""
        name, *rest = path.split(".")
        known = (*more, "self", "operation", *self.arguments)
        check_names(self._function, [name], known, trusts_kwargs=False)
        value = self._named(name, more)
        for part in rest:
            if value is None:
                return
            if not (part in value if isinstance(value, Mapping) else hasattr(value, part)):
                raise LookupError(f"{path} leads to a {type(value).__name__} that has no {part!r}")
            value = field(value, part)


def names_in(reading: object) -> Iterable[str]:
    """The names that a path or a function starts from."""
    if isinstance(reading, str):
        return [reading.partition(".")[0]]
    return parameters(reading) if callable(reading) else ()


def check_names(
    function: Any, names: Iterable[str], known: Iterable[str] = (), trusts_kwargs: bool = True
) -> None:
    """Raise if `function` has no parameter by one of the names, unless `**kwargs` may hold it."""
    variadic = variadic_names(function)
    if trusts_kwargs and Parameter.VAR_KEYWORD in variadic.values():
        return
    listed = [*parameters(function), *variadic]
    for name in names:
        if name not in listed and name not in known:
            raise LookupError(f"its {function.__name__} has no {name}, only {', '.join(listed)}")


def with_value(record: Any, path: str, value: object) -> Any:
    """A copy of `record` that has `value` at the dotted `path`."""
    name, _, rest = path.partition(".")
    change = {name: with_value(field(record, name), rest, value) if rest else value}
    if isinstance(record, Mapping):
        return {**record, **change}
    if isinstance(record, tuple):
        return record._replace(**change)  # type: ignore[attr-defined]
    if hasattr(record, "model_copy"):
        return record.model_copy(update=change)
    if dataclasses.is_dataclass(record) and not isinstance(record, type):
        return dataclasses.replace(record, **change)
    setattr(twin := copy.copy(record), name, change[name])
    return twin
