"""Reading ids, statuses and arguments from code whose types we don't know."""

import inspect
import sys
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import lru_cache, reduce
from typing import Any
from uuid import UUID

from otelhooks.core.annotations import annotations_of, signature_of
from otelhooks.core.interrupts import let_through, suppress
from otelhooks.core.subscriptions import is_async


def field(record: Any, names: str | Iterable[str]) -> Any:
    """A value from a dict, a database row or an object, or None if it has none by that name.

    Of several names, the first that it has counts. A dotted name goes through nested records.
    """
    for name in (names,) if isinstance(names, str) else names:
        if "." in name and not (isinstance(record, Mapping) and name in record):
            return reduce(field, name.split("."), record)
        if isinstance(record, Mapping):
            if name in record:
                return record[name]
        elif hasattr(record, name):
            return getattr(record, name)
        elif hasattr(record, "keys"):
            with suppress(LookupError):
                return record[name]
    return None


def is_id(value: object) -> bool:
    return isinstance(value, str | int | UUID) and not isinstance(value, bool)


def label(value: object) -> str | None:
    """A status as text: an enum's value if that is a string, else its name in lower case."""
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name.lower()
    return None if value is None else str(value)


def arguments_of(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """A call's arguments by name, in the order of the signature. `function` may be bound."""
    return {**dict(zip(positional_names(function), args, strict=False)), **kwargs}


def replace_argument(
    args: tuple[Any, ...], kwargs: dict[str, Any], old: object, new: object
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """`args` and `kwargs`, with `new` in place of the object `old`."""
    for at, value in enumerate(args):
        if value is old:
            return (*args[:at], new, *args[at + 1 :]), kwargs
    name = next(name for name, value in kwargs.items() if value is old)
    return args, {**kwargs, name: new}


def parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    """The named parameters, without `self`."""
    return _parameters(getattr(function, "__func__", function), inspect.ismethod(function))


@lru_cache(maxsize=1024)
def _parameters(function: Any, bound: bool) -> Mapping[str, inspect.Parameter]:
    listed = list(signature_of(function).parameters.values())[bound:]
    return {p.name: p for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def positional_names(function: Any) -> tuple[str, ...]:
    """The names of the parameters that may be given by position, without `self`."""
    return _positional_names(getattr(function, "__func__", function), inspect.ismethod(function))


@lru_cache(maxsize=1024)
def _positional_names(function: Any, bound: bool) -> tuple[str, ...]:
    return tuple(n for n, p in _parameters(function, bound).items() if p.kind is not p.KEYWORD_ONLY)


def variadic_names(function: Any) -> Mapping[str, Any]:
    """The names of its `*args` and `**kwargs`, each with its `inspect.Parameter` kind."""
    return _variadic_names(getattr(function, "__func__", function))


@lru_cache(maxsize=1024)
def _variadic_names(function: Any) -> Mapping[str, Any]:
    listed = signature_of(function).parameters.values()
    return {p.name: p.kind for p in listed if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def defaults_of(function: Any) -> dict[str, Any]:
    """The defaults in a function's signature, which a tool's schema may lack or contradict."""
    try:
        listed = parameters(function)
    except (TypeError, ValueError) as error:
        # It is not hashable, or it is a built-in with no signature.
        let_through(error)
        return {}
    return {name: p.default for name, p in listed.items() if p.default is not p.empty}


def promises_a_result(function: Any) -> bool:
    """Whether it is annotated to return something other than `None`."""
    return _return_annotation(getattr(function, "__func__", function)) not in (None, "None")


@lru_cache(maxsize=1024)
def _return_annotation(function: Any) -> object:
    return annotations_of(function).get("return")


def is_coroutine_function(function: Any) -> bool:
    """Whether it is async, even if a sync decorator hides that."""
    return is_async(function) or is_async(inspect.unwrap(function))


def is_refusal(result: object) -> bool:
    """Whether a method said no, by returning False or `(False, reason)`."""
    return result is False or (isinstance(result, tuple) and bool(result) and result[0] is False)


def is_interpreter_pool(pool: object) -> bool:
    """It is a thread pool by class, but pickles its jobs and runs them where we are not."""
    interpreters = sys.modules.get("concurrent.futures.interpreter")
    return interpreters is not None and isinstance(pool, interpreters.InterpreterPoolExecutor)
