"""A store that works in its caller's SQLAlchemy transaction: events wait for the commit."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from otelhooks.core.faults import contained

_KEY = "otelhooks.pending"
_CLASSES = ("Session", "AsyncSession", "scoped_session", "async_scoped_session")


class _Pending(NamedTuple):
    savepoint: Any
    announce: Callable[[], object]
    discard: Callable[[], object]


class Session:
    """A `Session`, `AsyncSession` or `scoped_session` that a store's call uses."""

    def __init__(self, given: Any) -> None:
        self._given = (
            given() if callable(given) else given
        )  # A scoped one is a registry of sessions.
        self._session = getattr(self._given, "sync_session", self._given)

    def is_open(self) -> bool:
        return bool(self._session.in_transaction())

    async def end_our_read(self) -> None:
        """Left open, the transaction that our read began would make the store's `begin()` raise.

        Closing it, unlike a rollback, expires none of the program's objects.
        """
        if (transaction := self._session.get_transaction()) is None:
            return
        if self._given is self._session:
            transaction.close()
        else:
            await self._given.run_sync(lambda _: transaction.close())

    def at_commit(self, announce: Callable[[], object], discard: Callable[[], object]) -> None:
        session = self._session
        if _KEY not in session.info:
            listen = sys.modules["sqlalchemy.event"].listen
            journal = session.info[_KEY] = _Journal()
            listen(session, "after_commit", journal.committed)
            listen(session, "after_soft_rollback", journal.rolled_back)
            listen(session, "after_transaction_end", journal.ended)
        pending = _Pending(session.get_nested_transaction(), announce, discard)
        session.info[_KEY].pending.append(pending)


class _Journal:
    def __init__(self) -> None:
        self.pending: list[_Pending] = []
        self._committed = False

    def committed(self, session: Any) -> None:
        self._committed = not session.in_nested_transaction()

    @contained
    def rolled_back(self, _: Any, transaction: Any) -> None:
        for undone in [p for p in self.pending if transaction in _ancestry(p.savepoint)]:
            self.pending.remove(undone)
            undone.discard()

    @contained
    def ended(self, _: Any, transaction: Any) -> None:
        if transaction.parent is None:
            pending, committed = self.pending, self._committed
            self.pending, self._committed = [], False
            for each in pending:
                each.announce() if committed else each.discard()


def find(store: object, reader: Any, arguments: Iterable[Any]) -> Session | None:
    """Among the call's arguments, the store's attributes and the globals that its getter uses."""
    if "sqlalchemy.orm" not in sys.modules:
        return None
    function = inspect.unwrap(reader)
    used = getattr(getattr(function, "__code__", None), "co_names", ())
    known = getattr(function, "__globals__", {})
    own = () if inspect.ismodule(store) else getattr(store, "__dict__", {}).values()
    for value in (*arguments, *own, *map(known.get, used)):
        # Flask-SQLAlchemy keeps it in `db.session`.
        for candidate in (value, getattr(value, "__dict__", {}).get("session")):
            if any(c.__name__ in _CLASSES and _is_theirs(c) for c in type(candidate).__mro__):
                return Session(candidate)
    return None


def _is_theirs(cls: type) -> bool:
    return cls.__module__.startswith("sqlalchemy.")


def _ancestry(transaction: Any) -> Iterator[Any]:
    while transaction is not None:
        yield transaction
        transaction = transaction.parent
