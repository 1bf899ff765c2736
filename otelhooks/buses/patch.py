"""Finding a bus's functions, and giving them their new code."""

import inspect
import sys
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, Unpack

from otelhooks import rules
from otelhooks.buses.call_sites import BusTiming
from otelhooks.buses.edits import Edits
from otelhooks.patching.engine import Missing, Patch, is_a, on_subclass, once, with_subclasses
from otelhooks.patching.recompile import NO_SOURCE, code_within, recompiled
from otelhooks.rules import BusRule

if TYPE_CHECKING:
    from otelhooks.keywords import BusKeywords


def patch_bus(target: object, **rule: "Unpack[BusKeywords]") -> Patch:
    """Time the subscribers of your own event bus. Its source files must be readable.

    Args:
        target: The bus's class or module, or an instance, which stands for its class. A name such
            as `"shop.events:Bus"` is patched when its module is imported.
        **rule: The keys that it needs if its names are not the usual ones.

    Returns:
        A `Patch`. If it can't be applied, its `status` says so and a warning is logged.

    Raises:
        TypeError: A key of the rule is unknown, or its value has the wrong type.
        ValueError: The target's name is malformed.
    """
    is_a_bus = not (isinstance(target, str | type | ModuleType) or inspect.isroutine(target))
    return apply(rules.make(BusRule, type(target) if is_a_bus else target, rule))


def apply(rule: BusRule) -> Patch:
    def cover(patch: Patch, found: Any) -> None:
        # Many programs name their one bus, and not its class.
        target = found if isinstance(found, type | ModuleType) else type(found)
        if _is_standard(target):
            raise Missing(f"it is a {type(found).__name__}: give the bus's class, or its module")
        rules.check_names(rule, with_subclasses(target))
        patch.report.source = patch.target.replace(":", ".").rpartition(".")[2]
        patch.report.if_silent = "is `call` needed?"
        editor = _Editor(patch, rule)
        for each in with_subclasses(target):
            editor.edit(each)
        if not editor.done and _reachable(target):
            raise Missing(NO_SOURCE)
        if unused := [name for name in rule.call if name not in editor.edits.called]:
            raise Missing(f"it never calls a {unused[0]!r}, which the rule names under call")
        if not editor.edits.called:
            raise Missing("it calls nothing that looks like a subscriber: name that with call")
        if isinstance(target, type):
            on_subclass(patch, target, editor.edit)

    return once(("bus", rule), rule.target, cover)


class _Editor:
    """Gives each function of one bus its new code, once."""

    def __init__(self, patch: Patch, rule: BusRule) -> None:
        self._patch, self._timing = patch, BusTiming(patch.report.source)
        self.edits = Edits(rule)
        self.done: set[FunctionType] = set()

    def edit(self, target: Any) -> None:
        functions = [each for each in _reachable(target) if each not in self.done]
        for function, code in recompiled(functions, self.edits.apply, self._timing).items():
            self.done.add(function)
            self._patch.undos.add(partial(setattr, function, "__code__", function.__code__))
            function.__code__ = code
            self._note(function, code)
            self._timing.callers |= {id(c): c for c in code_within(code) if "timed" in c.co_names}

    def _note(self, function: FunctionType, code: CodeType) -> None:
        if any("timed" in each.co_names for each in code_within(code)):
            self._patch.report.note(function.__name__, "wrapped", "it calls subscribers")


def _reachable(target: Any) -> list[FunctionType]:
    """The functions of `target`, and those that they name in the same module, transitively."""
    if isinstance(target, type):
        todo = list(_functions(target))
    else:
        todo = [f for each in list(vars(target).values()) for f in _defined_in(vars(target), each)]
    found: list[FunctionType] = []
    while todo:
        if (function := todo.pop()) not in found:
            found.append(function)
            module = function.__globals__
            names = (name for code in code_within(function.__code__) for name in code.co_names)
            todo += [f for name in names for f in _defined_in(module, module.get(name))]
    return found


def _defined_in(module: dict[str, Any], value: object) -> list[FunctionType]:
    return [function for function in _functions(value) if function.__globals__ is module]


def _functions(value: Any) -> Iterator[FunctionType]:
    """The methods of a class, or the one function `value`, without any decorators."""
    members = [value]
    if is_a(value, type):
        members = [m for cls in value.__mro__ if not _is_standard(cls) for m in vars(cls).values()]
    for member in members:
        if any(is_a(member, kind) for kind in (FunctionType, classmethod, staticmethod)):
            function = inspect.unwrap(member)
            if type(function) is FunctionType:
                yield function


def _is_standard(target: Any) -> bool:
    module = target.__name__ if isinstance(target, ModuleType) else target.__module__
    return str(module).partition(".")[0] in sys.stdlib_module_names
