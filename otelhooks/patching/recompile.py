"""New code for a function, from its own source with a few changes. Its line numbers stay."""

import ast
import linecache
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import CodeType, FunctionType
from typing import Any

from otelhooks.patching.engine import Missing

Definition = ast.FunctionDef | ast.AsyncFunctionDef

NO_SOURCE = "its source can't be read, or has changed since it was imported"

_PLACEHOLDER = "<otelhooks helper>"


def helper(method: str, *args: ast.expr) -> ast.Call:
    """Syntax for a call of a method of the `helper` that `recompiled` is given.

    The helper is stored as a constant in the code, so no name is added to the function's module.
    """
    return ast.Call(ast.Attribute(ast.Constant(_PLACEHOLDER), method, ast.Load()), list(args), [])


def enclose(function: Definition, manager: ast.expr) -> None:
    """Put its whole body in a `with` block."""
    block = ast.With([ast.withitem(manager)], function.body, type_comment=None)
    function.body = [ast.copy_location(block, function.body[0])]


def body_within(manager: Callable[..., AbstractContextManager[object]]) -> Callable[[Any], Any]:
    """For `timing_seams`: the function's body runs in `with manager(its arguments)`.

    Unlike a wrapper this adds no frame, so it suits a function whose callees count frames.
    """

    def edit(function: Definition) -> None:
        arguments = [ast.Name(each.arg, ast.Load()) for each in function.args.args]
        enclose(function, helper("__call__", *arguments))

    def make(original: Any) -> Any:
        if original.__code__.co_argcount != manager.__code__.co_argcount:
            raise Missing("it has other parameters than it had")
        if type(original) is not FunctionType or hasattr(original, "__wrapped__"):
            raise Missing("another library has wrapped it")  # New code would leave out the wrapper.
        if (code := recompiled([original], edit, manager).get(original)) is None:
            raise Missing(NO_SOURCE)
        rest = (original.__name__, original.__defaults__, original.__closure__)
        return FunctionType(code, original.__globals__, *rest)

    return make


def recompiled(
    functions: list[FunctionType], edit: Callable[[Definition], object], helper: object
) -> dict[FunctionType, CodeType]:
    """The new code of each, unless its source no longer compiles to exactly what it runs now."""
    found: dict[FunctionType, CodeType] = {}
    for file, module in {f.__code__.co_filename: f.__globals__ for f in functions}.items():
        # The whole file, so that closures, private names and `super()` come out as they did.
        with warnings.catch_warnings(action="ignore"):  # Python gave these warnings at import.
            tree = ast.parse(_source(file, module), file)
            as_written = _compile(tree, file)
            here = [f for f in functions if as_written.get(_place(f.__code__)) == f.__code__]
            places = {(f.__code__.co_name, f.__code__.co_firstlineno) for f in here}
            for node in list(ast.walk(tree)):
                if isinstance(node, Definition) and (node.name, _first_line(node)) in places:
                    edit(node)
            edited = _compile(ast.fix_missing_locations(tree), file)
        found |= {f: _with_helper(edited[_place(f.__code__)], helper) for f in here}
    return found


def code_within(code: CodeType) -> Iterator[CodeType]:
    """`code`, and the code of every function that is defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_within(constant)


def _source(file: str, module: dict[str, Any]) -> str:
    if file == "<string>" and sys.argv[:1] == ["-c"]:
        return sys.orig_argv[-len(sys.argv)]
    return "".join(linecache.getlines(file, module))


def _compile(tree: ast.Module, file: str) -> dict[tuple[str, str, int], CodeType]:
    module = compile(tree, file, "exec", dont_inherit=True)
    return {_place(code): code for code in code_within(module)}


def _place(code: CodeType) -> tuple[str, str, int]:
    return code.co_filename, code.co_qualname, code.co_firstlineno


def _first_line(node: Definition) -> int:
    return min(each.lineno for each in (node, *node.decorator_list))


def _with_helper(constant: Any, helper: object) -> Any:
    if isinstance(constant, CodeType):
        constants = tuple(_with_helper(each, helper) for each in constant.co_consts)
        return constant.replace(co_consts=constants)
    return helper if type(constant) is str and constant == _PLACEHOLDER else constant
