"""A variable of the bus, in which we can swap one value for another."""

from collections.abc import Callable
from itertools import compress
from operator import is_
from typing import Any, NamedTuple


class Place(NamedTuple):
    """An attribute or a global. `get` and `set` are built-in functions that take its name."""

    name: str
    get: Callable[[str], Any]
    set: Callable[[str, Any], object]

    def read(self) -> Any:
        return self.get(self.name)

    def swap(self, old: object, new: object) -> None:
        """Set it to `new`, if it is still `old`.

        With an `if`, another thread could subscribe between the test and the assignment, and we
        would undo that. These iterators do both without running Python code, so none gets a turn.
        """
        if_unchanged = compress([self.name], map(is_, map(self.get, [self.name]), [old]))
        list(map(self.set, if_unchanged, [new]))
