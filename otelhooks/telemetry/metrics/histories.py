"""Finds the tasks that left a status which we never heard them enter."""

from typing import Any

MAX_TASKS = 10_000
_NOWHERE = ""


class Histories:
    """For each task and status, its arrivals less its departures.

    Sums need no order, so the events of several threads and processes can be added up.
    """

    def __init__(self) -> None:
        self._balances: dict[tuple[str, str], dict[str, int]] = {}
        self._is_full = False

    def add(self, source: str, task: str, left: str | None, entered: str | None) -> None:
        if (balance := self._balance((source, task))) is not None:
            balance[left or _NOWHERE] = balance.get(left or _NOWHERE, 0) - 1
            if entered:
                balance[entered] = balance.get(entered, 0) + 1

    def with_gaps(self, source: str) -> list[str]:
        return [
            t
            for (s, t), balance in list(self._balances.items())
            if s == source and _has_gap(balance)
        ]

    def count(self, source: str, status: str) -> int:
        """How many tasks have entered `status` more often than they have left it."""
        balances = list(self._balances.items())
        return sum(balance.get(status, 0) > 0 for (s, _), balance in balances if s == source)

    def to_json(self) -> list[Any]:
        """The balances, followed by None if some tasks didn't fit."""
        kept = list(self._balances.items())
        return [*kept, None] if self._is_full else kept

    def add_json(self, other: list[Any]) -> None:
        is_full = self._is_full or len(self._balances) > MAX_TASKS
        if other and (is_full or None in other):  # A part of a history would look like a gap.
            self._balances, self._is_full = {}, True
            return
        for task, theirs in other:
            for status, count in theirs.items():
                balance = self._balances.setdefault(tuple(task), {})
                balance[status] = balance.get(status, 0) + count

    def _balance(self, task: tuple[str, str]) -> dict[str, int] | None:
        if task not in self._balances and len(self._balances) >= MAX_TASKS:
            self._is_full = True
            return None
        return self._balances.setdefault(task, {})


def _has_gap(balance: dict[str, int]) -> bool:
    """Whether a task left a status that we never heard it enter.

    One such departure is allowed if we didn't hear the task's creation, as it may predate us.
    """
    unexplained = -sum(n for status, n in balance.items() if n < 0 and status != _NOWHERE)
    return unexplained > (_NOWHERE not in balance)
