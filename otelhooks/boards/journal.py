"""A connection's changes that wait for its commit, whether the ORM or raw SQL makes that."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from otelhooks.boards.changes import publish
from otelhooks.boards.driver import Driver
from otelhooks.boards.sql import Control
from otelhooks.core.faults import count_drop, warn_once
from otelhooks.kit.announcements import MAX_UNCOMMITTED, Announcement, drop_all
from otelhooks.kit.interrupt_safe import cuts_short, followed_by

T = TypeVar("T")

_ATTRIBUTE = "_otelhooks_journal"
_UNSEEN_END = "otelhooks: changes to a board were dropped: we couldn't tell if they were committed"


class _Savepoint(NamedTuple):
    name: str
    announcements: int
    changes: int


class Journal:
    """One transaction's pending announcements. It is made at the transaction's first change."""

    def __init__(self, connection: object, has_begun: bool) -> None:
        self.pending: list[Announcement] = []
        self._connection = weakref.ref(connection)
        self._size = 0
        self._savepoints: list[_Savepoint] = []
        self._has_begun = has_begun
        """Whether the driver has been in the transaction. Some begin one only at a write."""

    @staticmethod
    def begun_on(connection: object, driver: Driver) -> "Journal":
        """The journal of the open transaction, made now if it has none."""
        if journal := Journal.of(connection, driver):
            return journal
        new = Journal(connection, driver.is_in_transaction())
        # A signal handler's write may have made one meanwhile.
        made: Journal = vars(connection).setdefault(_ATTRIBUTE, new)
        return made

    @staticmethod
    def of(connection: object, driver: Driver | None = None) -> "Journal | None":
        """The journal on an ORM's connection. With `driver`, only if its transaction is open."""
        journal: Journal | None = getattr(connection, _ATTRIBUTE, None)
        return journal if journal is None or driver is None or journal.catch_up(driver) else None

    def catch_up(self, driver: Driver) -> bool:
        """Whether the transaction is still open. If it has ended unseen, drop its changes."""
        if driver.dbapi is None:
            return True  # The ORM's next commit, rollback or connect discards them.
        if driver.is_in_transaction():
            self._has_begun = True
        elif self._has_begun:
            self.lose_track()
            return False
        return True

    def add(self, announcement: Announcement) -> None:
        announcement.drop("too_many", keep=MAX_UNCOMMITTED - self._size)
        if announcement:
            self.pending.append(announcement)
            self._size = min(self._size + len(announcement), MAX_UNCOMMITTED)

    def commit(
        self,
        driver: Driver,
        commit: Callable[[], T],
        then: Callable[[list[Announcement]], object] = publish,
    ) -> T:
        """Make a commit, and `then` hand on what it has committed."""

        def check_and_commit() -> T:
            if driver.dbapi is None or (self.pending and driver.is_doomed()):
                self.roll_back()
            try:
                return commit()
            except Exception as error:
                if not cuts_short(error):
                    self.lose_track() if driver.is_cut_off() else self.after_error(driver)
                raise

        def hand_on() -> None:
            self.lose_track() if driver.has_ignored_a_commit() else self._committed(then)

        return followed_by(check_and_commit, hand_on, self.give_up)

    def control(self, driver: Driver, control: Control, execute: Callable[[], T]) -> T:
        """Run a statement such as COMMIT or SAVEPOINT. The ORMs' own savepoints come here too."""
        if control.verb == "COMMIT":
            return self.commit(driver, execute)
        return followed_by(execute, partial(self._follow, driver, control), self.give_up)

    def after_error(self, driver: Driver) -> None:
        """Some errors roll back the whole transaction."""
        if self._has_begun and not driver.is_in_transaction():
            self.roll_back()

    def roll_back(self) -> None:
        self._undo_since(None)
        self._end()

    def give_up(self) -> None:
        """After an interrupt, we can't tell which of the changes are or will be committed."""
        drop_all(self.pending)
        self._end()

    def lose_track(self) -> None:
        """The transaction has ended where we couldn't see how."""
        if count := sum(map(len, self.pending)):
            warn_once("", _UNSEEN_END)
            count_drop("unreadable", count)
        self.roll_back()

    def _follow(self, driver: Driver, control: Control) -> None:
        names = [savepoint.name for savepoint in self._savepoints]
        at = max((at for at, name in enumerate(names) if name == control.savepoint), default=None)
        if control.verb == "SAVEPOINT":
            self._savepoints.append(_Savepoint(control.savepoint, len(self.pending), self._size))
        elif control.verb == "ROLLBACK":
            self.roll_back()
        elif control.verb == "ROLLBACK TO":
            self._undo_since(at)
        elif driver.is_in_transaction():
            del self._savepoints[at or 0 :]
        else:  # In SQLite, releasing the savepoint that began a transaction commits it.
            self._committed(publish)

    def _undo_since(self, at: int | None) -> None:
        """A savepoint that we don't know is older than all the changes."""
        _, kept, self._size = ("", 0, 0) if at is None else self._savepoints[at]
        for undone in self.pending[kept:]:
            if undone.if_undone:
                undone.if_undone()
        del self.pending[kept:], self._savepoints[0 if at is None else at + 1 :]

    def _committed(self, then: Callable[[list[Announcement]], object]) -> None:
        self._end()
        then(self.pending)

    def _end(self) -> None:
        if Journal.of(connection := self._connection()) is self:
            delattr(connection, _ATTRIBUTE)


def rolling_back(original: Any) -> Any:
    """Wrap a method of an ORM's connection that rolls its transaction back."""

    def method(connection: Any, *args: Any, **kwargs: Any) -> Any:
        call = partial(original, connection, *args, **kwargs)
        journal = Journal.of(connection)
        return followed_by(call, journal.roll_back, journal.give_up) if journal else call()

    return method
