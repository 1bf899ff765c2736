"""The arguments of one call of a library's function, read and changed by name or by path."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from otelhooks.patching.introspect import arguments_of, field, parameters, variadic_names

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
        if reading is None:
            return None
        if not isinstance(reading, str):
            return reading(**{name: self._named(name, more) for name in parameters(reading)})
        name, _, rest = reading.partition(".")
        return field(self._named(name, more), rest) if rest else self._named(name, more)

    def replace(self, path: str, value: object) -> None:
        """Call the function with another value for an argument, or for a path into one.

        The caller's objects stay as they are: each along the path is copied.
        """
        name, _, rest = path.partition(".")
        if rest:
            value = with_value(self._named(name, {}), rest, value)
        positions = list(parameters(self._function))[: len(self._args)]
        if name in positions:
            self._args[positions.index(name)] = value
        elif variadic_names(self._function).get(name) is Parameter.VAR_KEYWORD:
            self._pass_on_variadics(self._variadics()[0], value)
        else:
            self._kwargs[name] = value

    def _named(self, name: str, more: Mapping[str, Any]) -> Any:
        if name in more:
            return more[name]
        if name == "self":
            return self.instance
        if kind := variadic_names(self._function).get(name):
            return self._variadics()[kind is Parameter.VAR_KEYWORD]
        if name in self.arguments:
            return self.arguments[name]
        if name == "operation":
            return self
        if (listed := parameters(self._function).get(name)) is not None:
            return None if listed.default is listed.empty else listed.default
        if Parameter.VAR_KEYWORD in variadic_names(self._function).values():
            return None
        known = ", ".join(["self", *parameters(self._function), *more])
        raise LookupError(f"{self._function.__qualname__} has no {name!r} to read, only {known}")

    def _variadics(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """What goes to the function's `*args` and `**kwargs`."""
        named = parameters(self._function)
        positional = sum(each.kind is not each.KEYWORD_ONLY for each in named.values())
        return tuple(self._args[positional:]), {
            name: value for name, value in self._kwargs.items() if name not in named
        }

    def _pass_on_variadics(self, args: tuple[Any, ...], kwargs: Any) -> None:
        old_args, old_kwargs = self._variadics()
        self._args[len(self._args) - len(old_args) :] = args
        self._kwargs = {k: v for k, v in self._kwargs.items() if k not in old_kwargs} | kwargs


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
