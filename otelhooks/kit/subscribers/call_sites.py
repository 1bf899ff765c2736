"""Stand-ins for a subscriber that a library holds only in a variable, deep inside a function."""

import ast
from collections.abc import Callable, Container
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from otelhooks.patching.engine import Missing
from otelhooks.patching.recompile import NO_SOURCE, Definition, helper, recompiled


def timing_calls_of(
    variable: str, time: Callable[[Any], Any], *, passed_to: Container[str] = ()
) -> Callable[[Any], Any]:
    """For `timing_seams`: where the function calls `variable`, it calls `time(variable)` instead.

    So it does where that is the first argument of a function in `passed_to`. Everywhere else it
    has the subscriber itself, to inspect it or to use it as a key.
    """

    def edit(function: Definition) -> None:
        is_found = False
        for call in [node for node in ast.walk(function) if isinstance(node, ast.Call)]:
            called = ast.unparse(call.func)
            if called == variable:
                call.func, is_found = helper("__call__", call.func), True
            elif called in passed_to and call.args and ast.unparse(call.args[0]) == variable:
                call.args[0], is_found = helper("__call__", call.args[0]), True
        if not is_found:
            raise Missing(f"its {function.name} does not call {variable}")

    @cache  # Several modules may have imported the function.
    def new_code(original: FunctionType) -> CodeType | None:
        return recompiled([original], edit, time).get(original)

    def make(original: Any) -> Any:
        if type(original) is not FunctionType or hasattr(original, "__wrapped__"):
            raise Missing("another library has wrapped it")  # New code would leave out the wrapper.
        if (code := new_code(original)) is None:
            raise Missing(NO_SOURCE)
        rest = (original.__name__, original.__defaults__, original.__closure__)
        function = FunctionType(code, original.__globals__, *rest)
        function.__kwdefaults__ = original.__kwdefaults__
        return function

    return make
