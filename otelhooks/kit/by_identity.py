"""Remembering something about an object, without keeping it alive or asking for its hash."""

import weakref
from functools import partial
from typing import TypeVar

from otelhooks.core.interrupts import suppress

V = TypeVar("V")


class ByIdentity(dict[int, V]):
    """Look things up by `id(key)`. An entry goes when its object does."""

    def __init__(self) -> None:
        self._references: dict[int, object] = {}

    def remember(self, key: object, value: V) -> V:
        number = id(key)
        # Not a Python function, in which Python would drop what a signal handler raises.
        forget = [partial(table.pop, number) for table in (self, self._references)]
        # Without a weak reference we wouldn't learn when the id is reused, so remember nothing.
        with suppress(TypeError):
            self._references[number] = [weakref.ref(key, each) for each in forget]
            self[number] = value
        return value
