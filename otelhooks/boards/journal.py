"""A connection's changes that wait for its commit."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from otelhooks.patching.clean_up import followed_by
from otelhooks.patching.in_order import MAX_UNCOMMITTED, Announcement, drop_all

_ATTRIBUTE = "_otelhooks_journal"


class Journal:
    """One transaction's pending announcements. It is made at the transaction's first change."""

    def __init__(self, connection: object) -> None:
        self.pending: list[Announcement] = []
        self.connection = weakref.ref(connection)
        self._size = 0
        self._savepoints: dict[object, tuple[int, int]] = {}

    @staticmethod
    def begun_on(connection: object) -> "Journal":
        return Journal.of(connection) or vars(connection).setdefault(
            _ATTRIBUTE, Journal(connection)
        )

    @staticmethod
    def of(connection: object) -> "Journal | None":
        return getattr(connection, _ATTRIBUTE, None)

    def add(self, announcement: Announcement) -> None:
        announcement.drop("too_many", keep=MAX_UNCOMMITTED - self._size)
        if announcement:
            self.pending.append(announcement)
            self._size = min(self._size + len(announcement), MAX_UNCOMMITTED)

    def commit(
        self,
        is_real: Callable[[], object],
        commit: Callable[[], object],
        then: Callable[[list[Announcement]], object],
    ) -> None:
        """Make the ORM's commit, and `then` hand on what it has committed."""

        def check_and_commit() -> None:
            if not is_real():
                self.roll_back_to(None)
            commit()

        def hand_on() -> None:
            self.end()
            then(self.pending)

        followed_by(check_and_commit, hand_on, self.give_up)

    def end(self) -> None:
        """Take the journal off its connection."""
        if Journal.of(connection := self.connection()) is self:
            delattr(connection, _ATTRIBUTE)

    def give_up(self) -> None:
        """After an interrupt, we can't tell which of the changes are or will be committed."""
        self.end()
        drop_all(self.pending)

    def savepoint(self, name: object) -> None:
        self._savepoints[name] = len(self.pending), self._size

    def release(self, name: object) -> None:
        self._savepoints.pop(name, None)

    def roll_back_to(self, name: object) -> None:
        """Discard the changes since a savepoint. An unknown one is older than all of them."""
        kept, self._size = self._savepoints.get(name, (0, 0))
        for undone in self.pending[kept:]:
            if undone.if_undone:
                undone.if_undone()
        del self.pending[kept:]


def noting_savepoint(original: Any) -> Any:
    """Wrap an ORM's method that makes a savepoint and returns its name."""

    def savepoint(connection: Any, *args: Any, **kwargs: Any) -> Any:
        name = original(connection, *args, **kwargs)
        if journal := Journal.of(connection):
            journal.savepoint(name)
        return name

    return savepoint


def telling(then: Callable[..., object]) -> Callable[[Any], Any]:
    """Wraps an ORM's method, to call `then` with the journal and the arguments once it returns."""

    def wrap(original: Any) -> Any:
        def method(connection: Any, *args: Any, **kwargs: Any) -> Any:
            call = partial(original, connection, *args, **kwargs)
            if (journal := Journal.of(connection)) is None:
                return call()
            tell = partial(then, journal, *args, *kwargs.values())
            return followed_by(call, tell, journal.give_up)

        return method

    return wrap


releasing_savepoint = telling(Journal.release)
rolling_back_to_savepoint = telling(Journal.roll_back_to)
discarding = telling(lambda journal, *_: (journal.roll_back_to(None), journal.end()))
