"""A connection's changes that wait for its commit."""

from typing import Any

from otelhooks.patching.kanban.changes import Announcement

_ATTRIBUTE = "_otelhooks_journal"


class Journal:
    """One transaction's pending announcements. It is made at the transaction's first change."""

    def __init__(self) -> None:
        self.pending: list[Announcement] = []
        self._savepoints: dict[object, int] = {}

    @staticmethod
    def begun_on(connection: object) -> "Journal":
        journal: Journal = vars(connection).setdefault(_ATTRIBUTE, Journal())
        return journal

    @staticmethod
    def of(connection: object) -> "Journal | None":
        return getattr(connection, _ATTRIBUTE, None)

    @staticmethod
    def end(connection: object) -> list[Announcement]:
        """Remove the connection's journal, and return what was pending."""
        journal = vars(connection).pop(_ATTRIBUTE, None)
        return journal.pending if journal else []

    def savepoint(self, name: object) -> None:
        self._savepoints[name] = len(self.pending)

    def roll_back_to(self, name: object) -> None:
        """Discard the changes since a savepoint. An unknown one is older than all of them."""
        del self.pending[self._savepoints.get(name, 0) :]


def noting_savepoint(original: Any) -> Any:
    """Wrap an ORM's method that makes a savepoint and returns its name."""

    def savepoint(connection: Any, *args: Any, **kwargs: Any) -> Any:
        name = original(connection, *args, **kwargs)
        if journal := Journal.of(connection):
            journal.savepoint(name)
        return name

    return savepoint


def rolling_back_to_savepoint(original: Any) -> Any:
    def roll_back_to(connection: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(connection, *args, **kwargs)
        if journal := Journal.of(connection):
            journal.roll_back_to(*args, *kwargs.values())
        return result

    return roll_back_to


def discarding(original: Any) -> Any:
    """Wrap an ORM's method that ends the transaction without a commit."""

    def discard(connection: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(connection, *args, **kwargs)
        Journal.end(connection)
        return result

    return discard
