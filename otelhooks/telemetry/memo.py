"""A bounded cache for what is looked up on every event."""

from collections.abc import Callable
from typing import TypeVar

V = TypeVar("V")

_MAX_KEYS = 2048


class Memo(dict[str, V]):
    """`memo[key]` is `work_out(key)`, remembered. A hit is quicker than `lru_cache`'s."""

    def __init__(self, work_out: Callable[[str], V]) -> None:
        self._work_out = work_out

    def __missing__(self, key: str) -> V:
        if len(self) >= _MAX_KEYS:
            self.clear()
        value = self[key] = self._work_out(key)
        return value
