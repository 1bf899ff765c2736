"""A store that works in its caller's SQLAlchemy transaction: events wait for the commit."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from otelhooks.boards.changes import publish
from otelhooks.core.faults import contained
from otelhooks.patching.clean_up import despite_an_interrupt
from otelhooks.patching.in_order import MAX_UNCOMMITTED, Announcement

_CLASSES = {
    *("Session", "AsyncSession", "scoped_session", "async_scoped_session"),
    *("Connection", "AsyncConnection"),
}


class Database:
    """The session or connection, sync or async, that one call of a store uses."""

    def __init__(self, given: Any) -> None:
        # A `scoped_session` is called to get the session.
        self._given = given() if callable(given) else given
        inner = (getattr(self._given, name, None) for name in ("sync_session", "sync_connection"))
        self._sync = next((each for each in inner if each is not None), self._given)
        self._is_orm = hasattr(self._sync, "no_autoflush")
        self._unsaved = {id(record) for record in self._sync.new} if self._is_orm else set()
        self._owes_autoflush = False

    def is_open(self) -> bool:
        return bool(self._sync.in_transaction())

    def is_broken(self) -> bool:
        """Whether a flush has failed. If ours did, the program must get that error."""
        return self._is_orm and not self._sync.is_active

    def stop_autoflush(self) -> None:
        """The program may not have finished filling in its new objects."""
        if self._is_orm and self._sync.autoflush:
            self._owes_autoflush, self._sync.autoflush = True, False

    def restore_autoflush(self) -> None:
        if self._owes_autoflush:
            self._sync.autoflush, self._owes_autoflush = True, False

    def is_deleted(self, record: object) -> bool:
        return self._is_orm and record in self._sync.deleted

    def added(self) -> list[Any]:
        """The objects that have been added since we first looked, and have no row yet."""
        return [r for r in self._sync.new if id(r) not in self._unsaved] if self._is_orm else []

    async def end_our_read(self) -> None:
        """Close the transaction that our read began, or the store's `begin()` would raise.

        Closing it, unlike a rollback, expires none of the program's objects.
        """
        if (transaction := self._sync.get_transaction()) is None:
            return
        if self._given is self._sync:
            transaction.close()
        else:
            await self._given.run_sync(lambda _: transaction.close())

    def at_flush(self, then: Callable[[], object]) -> None:
        self._journal().unflushed.append(then)

    def at_commit(self, announce: Announcement, discard: Callable[[], object]) -> None:
        pending = self._journal().pending
        if len(pending) < MAX_UNCOMMITTED:
            pending.append(_Pending(self._sync.get_nested_transaction(), announce, discard))
        else:
            announce.drop("too_many")
            discard()

    def _journal(self) -> "_Journal":
        if "_otelhooks" not in vars(self._sync):
            journal = self._sync._otelhooks = _Journal()
            for event, listener in journal.listeners(self._is_orm).items():
                sys.modules["sqlalchemy.event"].listen(self._sync, event, contained(listener))
        found: _Journal = self._sync._otelhooks
        return found


class _Pending(NamedTuple):
    """A change that waits for the commit, and the savepoint whose rollback would undo it."""

    savepoint: Any
    announce: Announcement
    discard: Callable[[], object]


class _Journal:
    """One session's or connection's uncommitted changes. Its own events announce or drop them."""

    def __init__(self) -> None:
        self.pending: list[_Pending] = []
        self.unflushed: list[Callable[[], object]] = []
        self._committed = False

    def listeners(self, is_orm: bool) -> dict[str, Callable[..., object]]:
        if is_orm:
            return {
                "after_flush_postexec": lambda *_: self._flushed(),
                "after_commit": self._commit,
                "after_soft_rollback": lambda _, transaction: self._undo(transaction),
                "after_transaction_end": self._ended,
            }
        return {
            "commit": lambda _: self._end(committed=True),
            "rollback": lambda _: self._end(committed=False),
            "rollback_savepoint": lambda of, *_: self._undo(of.get_nested_transaction()),
        }

    def _flushed(self) -> None:
        while self.unflushed:
            self.unflushed.pop(0)()

    def _commit(self, session: Any) -> None:
        self._committed = not session.in_nested_transaction()

    def _undo(self, transaction: Any) -> None:
        self.unflushed.clear()
        for undone in [p for p in self.pending if transaction in _ancestry(p.savepoint)]:
            self.pending.remove(undone)
            undone.discard()

    def _ended(self, _: Any, transaction: Any) -> None:
        if transaction.parent is None:
            self._end(self._committed)

    def _end(self, committed: bool) -> None:
        pending = self.pending

        def end() -> None:
            if self.pending is pending:
                self.pending, self.unflushed, self._committed = [], [], False
            if committed:
                publish([each.announce for each in pending])
            else:
                for each in pending:
                    each.discard()

        despite_an_interrupt(end)


def find(store: object, reader: Any, arguments: Iterable[Any]) -> Database | None:
    """Among the call's arguments, the store's attributes, and what its getter uses."""
    if "sqlalchemy" not in sys.modules:
        return None
    function = inspect.unwrap(reader)
    used = getattr(getattr(function, "__code__", None), "co_names", ())
    known = getattr(function, "__globals__", {})
    own = () if inspect.ismodule(store) else getattr(store, "__dict__", {}).values()
    computed = (getattr(store, n) for n in used if type(getattr(type(store), n, None)) is property)
    for value in (*arguments, *own, *computed, *map(known.get, used)):
        # Flask-SQLAlchemy keeps it in `db.session`.
        for candidate in (value, inspect.getattr_static(value, "session", None)):
            if any(map(_is_theirs, type(candidate).__mro__)):
                return Database(candidate)
    return None


def _is_theirs(cls: type) -> bool:
    return cls.__name__ in _CLASSES and cls.__module__.startswith("sqlalchemy.")


def _ancestry(transaction: Any) -> Iterator[Any]:
    while transaction is not None:
        yield transaction
        transaction = getattr(transaction, "parent", getattr(transaction, "_previous_nested", None))
