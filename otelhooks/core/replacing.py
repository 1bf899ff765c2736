"""The one way to replace an attribute of someone else's class or module, and to take that back."""

from collections.abc import Callable
from typing import Any

Undo = Callable[[], object]

_ABSENT = object()
_buried: dict[int, tuple[object, object]] = {}
"""By id, each replacement that was undone while another lay on top of it, and its original."""


def replace_attribute(owner: Any, name: str, ours: object) -> Undo:
    """Set `owner.name` to `ours`, and return a function that restores what `owner` itself had.

    If someone has wrapped or replaced `ours` by then, theirs stays in place. So `ours` must keep
    passing calls on after the undo.
    """
    original = vars(owner).get(name, _ABSENT)
    setattr(owner, name, ours)

    def undo() -> None:
        if vars(owner).get(name) is not ours:
            _buried[id(ours)] = ours, original
            return
        restored = original
        while id(restored) in _buried:
            _, restored = _buried.pop(id(restored))
        if restored is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, restored)

    return undo


class UndoStack:
    """The undos of several changes, which run in the reverse of the order of the changes."""

    def __init__(self) -> None:
        self._undos: list[Undo] = []

    def __bool__(self) -> bool:
        return bool(self._undos)

    def add(self, undo: Undo) -> None:
        self._undos.append(undo)

    def run(self) -> None:
        while self._undos:
            self._undos.pop()()
