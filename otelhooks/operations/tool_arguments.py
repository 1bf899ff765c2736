"""A `@tool`'s arguments by name, as hooks see them, and the way back from their rewrite."""

import dis
from collections.abc import Mapping
from inspect import Parameter, getclosurevars, isfunction
from typing import Any

from otelhooks.core.annotations import signature_of
from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import suppress
from otelhooks.core.values import copied, differs

Call = tuple[tuple[Any, ...], dict[str, Any]]

_UNNAMED = (
    "otelhooks: a call of the tool %s doesn't fit its signature, so guards get its positional "
    "arguments as tool_input['args']. If a decorator supplies some, put @tool below it"
)


class Parameters:
    """What a function's signature says. Under a decorator, its calls need not fit that."""

    def __init__(self, function: Any, is_bound: bool = False) -> None:
        """If it `is_bound`, no call passes `self`, even where a made-up signature lists one."""
        listed = [Parameter("args", Parameter.VAR_POSITIONAL)]
        with suppress(ValueError):  # A built-in may have no signature.
            listed = list(signature_of(function).parameters.values())
        in_class = "." in getattr(function, "__qualname__", "").rpartition("<locals>.")[2]
        has_self = (in_class or is_bound) and bool(listed) and listed[0].name in ("self", "cls")
        self.is_a_method, listed = has_self and not is_bound, listed[has_self:]
        named = [p for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self.positional = [p.name for p in named if p.kind is not p.KEYWORD_ONLY]
        self.by_keyword = {p.name for p in named if p.kind is not p.POSITIONAL_ONLY}
        self.names = [p.name for p in listed if p.kind is not p.VAR_KEYWORD]
        self.defaults = {p.name: p.default for p in named if p.default is not p.empty}
        self.rest = next((p.name for p in listed if p.kind is p.VAR_POSITIONAL), None)
        """The name of its `*args`."""
        self._may_be_shifted = _puts_arguments_first(function)

    def can_name(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bool:
        """False if a decorator must be adding or taking arguments, which may shift the others."""
        filled, keywords = self.positional[: len(args)], self.by_keyword.intersection(kwargs)
        if (len(args) > len(filled) and not self.rest) or not keywords.isdisjoint(filled):
            return False
        missing = self.positional[len(args) :]
        defaults = {} if self._may_be_shifted else self.defaults
        return not args or all(name in keywords or name in defaults for name in missing)


def _puts_arguments_first(function: Any) -> bool:
    """Whether one of its decorators makes a call such as `wrapped(db, *args)`.

    A default would hide that from the signature, and guards would see each value under the name of
    the one before it. `retry(wrapped, *args)` shifts nothing.
    """
    if (wrapped := getattr(function, "__wrapped__", None)) is None:
        return False
    if isfunction(function) and not function.__code__.co_argcount:
        itself = []
        with suppress(ValueError):  # One of its variables has no value yet.
            itself = [k for k, v in getclosurevars(function).nonlocals.items() if v is wrapped]
        steps = list(dis.get_instructions(function))
        for first, listed, _, extended in zip(*(steps[at:] for at in range(4)), strict=False):
            is_unpacking = (listed.opname, extended.opname) == ("BUILD_LIST", "LIST_EXTEND")
            if is_unpacking and listed.arg and first.argval not in itself:
                return True
    return isfunction(wrapped) and _puts_arguments_first(wrapped)


_UNKNOWN = Parameters(lambda *args: None)


class Arguments:
    """The arguments of one call."""

    def __init__(
        self, parameters: Parameters, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._given = args, kwargs
        self._receiver, args = args[: parameters.is_a_method], args[parameters.is_a_method :]
        self._count = len(args)
        self.are_named = parameters.can_name(args, kwargs)
        """If not, the positional ones are shown together, as `args`."""
        known = self._parameters = parameters if self.are_named else _UNKNOWN
        values = dict(zip(known.positional, args, strict=False))
        values |= {name: kwargs[name] for name in known.by_keyword.intersection(kwargs)}
        self._defaults = {k: v for k, v in known.defaults.items() if k not in values}
        values |= self._defaults
        if known.rest:
            values[known.rest] = args[len(known.positional) :]
        self._shown = {name: values[name] for name in known.names if name in values}
        self._keywords: dict[str, str] = {}
        """The real name of each keyword that goes to `**kwargs`, by the name that hooks see."""
        for keyword in (each for each in kwargs if each not in known.by_keyword):
            name = keyword
            while name in self._shown or name in known.names:
                name = f"**{name}"
            self._shown[name], self._keywords[name] = kwargs[keyword], keyword

    def warn_if_unnamed(self, tool_name: str) -> None:
        if not self.are_named:
            warn_once(tool_name, _UNNAMED, tool_name)

    def by_name(self, may_be_changed: bool) -> dict[str, Any]:
        """Every value that the function will get."""
        if may_be_changed:  # A change in place must not last into the next call.
            self._shown |= copied(self._defaults)
        return dict(self._shown)

    def call_for(self, wanted: Mapping[str, Any]) -> Call:
        """The call as it was made, with only the changes that the hooks have made in `wanted`."""
        shown, defaults = self._shown, self._defaults
        changed = {k for k, v in wanted.items() if k not in shown or v is not shown[k]}
        changed.update(k for k, v in defaults.items() if differs(shown[k], v))
        if not changed and len(wanted) == len(shown):
            return self._given
        values = {k: v for k, v in wanted.items() if k in changed or k not in defaults}
        args = (*self._receiver, *self._take_positional(values))
        return args, {self._keywords.get(name, name): value for name, value in values.items()}

    def _take_positional(self, values: dict[str, Any]) -> list[Any]:
        """Take out those that were given by position, and those that can go in no other way."""
        known, args = self._parameters, []
        rest = values.pop(known.rest, ()) if known.rest else ()
        if not isinstance(rest, list | tuple):
            raise TypeError(f"A hook's value for *{known.rest} must be a list or a tuple")
        for at, name in enumerate(known.positional):
            later = (each for each in known.positional[at:] if each not in known.by_keyword)
            is_needed = bool(rest) or any(each in values for each in later)
            if name in values and (is_needed or at < self._count):
                args.append(values.pop(name))
            elif not is_needed:
                break
            elif name in known.defaults:
                args.append(known.defaults[name])
            else:
                raise TypeError(f"A hook has removed the required argument {name!r}")
        return [*args, *rest]
