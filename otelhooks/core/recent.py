"""A dict that can't grow without limit."""

from collections import OrderedDict
from typing import TypeVar

from otelhooks.core.interrupts import suppress

K = TypeVar("K")
V = TypeVar("V")


class Recent(OrderedDict[K, V]):
    """Keeps the `limit` keys that were added last, and forgets older ones. It takes no lock."""

    def __init__(self, limit: int = 10_000) -> None:
        super().__init__()
        self._limit = limit

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        while len(self) > self._limit:
            with suppress(KeyError):  # Other threads have emptied it meanwhile.
                self.popitem(last=False)
