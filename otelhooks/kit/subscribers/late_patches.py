"""Changes to the program's own objects, which we make as we come across them.

Like a seam that only times, each is in place only while telemetry is on.
"""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from otelhooks.core.faults import contained
from otelhooks.core.replacing import Undo, UndoStack
from otelhooks.patching.engine import replace_functions

Maker = Callable[[Any], Any]

_makers: WeakKeyDictionary[type, Maker] = WeakKeyDictionary()
_undos = UndoStack()
_restorers: set[Undo] = set()


def wrap_call(cls: type, make: Maker) -> None:
    """Put `make(original)` in place of `cls.__call__`, once."""
    if cls not in _makers:
        _undos.add(replace_functions(cls, __call__=make))
        _makers[cls] = make


def when_telemetry_ends(restore: Undo) -> None:
    """Call `restore` then, once, however often it is given."""
    _restorers.add(restore)


def follow_telemetry(is_on: bool) -> None:
    if not is_on:
        _undos.run()
        while _restorers:
            contained(_restorers.pop())()
    elif not _undos:
        for cls, make in list(_makers.items()):
            _undos.add(replace_functions(cls, __call__=make))
