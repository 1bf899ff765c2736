"""Reading a function's bytecode, to tell what a getter may do without calling it."""

import dis
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, Literal, NamedTuple

_TAKING = {"pop", "popleft", "popitem", "remove", "clear", "get_nowait", "__delitem__"}


class Chain(NamedTuple):
    """An expression such as `self.db.lock`. `self` is the first parameter, whatever its name."""

    root: Literal["self", "global", "closure"]
    names: tuple[str, ...]
    """For a global or a closure's variable, they begin with its own."""


def chains_in(function: FunctionType) -> Iterator[Chain]:
    """Also those in its inner functions, and those that go by way of a local variable."""
    code = function.__code__
    known = {name: Chain("closure", (name,)) for name in code.co_freevars}
    known |= dict.fromkeys(code.co_varnames[: min(code.co_argcount, 1)], Chain("self", ()))
    unread = [code]
    while unread:
        code = unread.pop()
        unread += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        yield from _chains(
            [s for s in dis.get_instructions(code) if s.opname != "EXTENDED_ARG"], known
        )


def _chains(steps: list[dis.Instruction], known: dict[str, Chain]) -> Iterator[Chain]:
    chain: Chain | None = None
    for at, step in enumerate(steps):
        if chain is not None and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chain = chain._replace(names=(*chain.names, step.argval))
            continue
        # From Python 3.13, one instruction may store or load two variables.
        variables = step.argval if isinstance(step.argval, tuple) and "FAST" in step.opname else ()
        first, last = variables or (step.argval, step.argval)
        if chain is not None:
            is_deleted_from = [s.opname for s in steps[at + 1 : at + 2]] == ["DELETE_SUBSCR"]
            yield chain._replace(names=(*chain.names, "__delitem__")) if is_deleted_from else chain
            if step.opname.startswith("STORE_FAST"):
                known[first] = chain
        is_variable = "LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF"
        chain = known.get(last) if is_variable else None
        if step.opname == "LOAD_GLOBAL":
            chain = Chain("global", (step.argval,))


def may_take_away(store: object, name: str, depth: int = 2) -> bool:
    """Whether that method, or one that it calls, pops or deletes from what the store holds."""
    function: Any = getattr(store, name, None)
    function = getattr(function, "__func__", function)
    while type(function) is FunctionType:
        for root, names in chains_in(function):
            if names and names[-1] in _TAKING:
                return True
            is_a_call = root == "self" and len(names) == 1 and _is_method(store, names[0])
            if is_a_call and depth and may_take_away(store, names[0], depth - 1):
                return True
        function = getattr(function, "__wrapped__", None)
    return False


def _is_method(store: object, name: str) -> bool:
    kind = store if issubclass(type(store), type) else type(store)
    return type(getattr(kind, name, None)) is FunctionType
