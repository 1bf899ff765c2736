"""What a function's code refers to. It is how we tell what a getter may do, without calling it."""

import dis
from collections.abc import Iterator
from types import CodeType
from typing import Any

_TAKING = {"pop", "popleft", "popitem", "remove", "clear", "get_nowait", "heappop"}


def names_in(function: Any) -> set[str]:
    """The attributes and globals that it names."""
    return {name for code in _codes(function) for name in code.co_names}


def may_take_away(function: Any) -> bool:
    """Whether it pops or deletes something, as a queue's `get` does."""
    steps = (step for code in _codes(function) for step in dis.get_instructions(code))
    deletes = any(step.opname == "DELETE_SUBSCR" for step in steps)
    return deletes or not _TAKING.isdisjoint(names_in(function))


def _codes(function: Any) -> Iterator[CodeType]:
    """Its own code, with that of its inner functions and of what it decorates."""
    unread: list[object] = []
    while function is not None and len(unread) < 20:
        unread.append(getattr(function, "__code__", None))
        function = getattr(function, "__wrapped__", None)
    while unread:
        if isinstance(code := unread.pop(), CodeType):
            yield code
            unread += code.co_consts
