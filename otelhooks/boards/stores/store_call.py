"""One call to a patched store, from the read before it to the announcement after it."""

import sys
from collections.abc import Awaitable
from contextvars import ContextVar
from functools import partial
from typing import Any, Protocol

from otelhooks.boards.changes import deferred, emissions, publish
from otelhooks.boards.orms import orms
from otelhooks.boards.stores.before_and_after import Comparison
from otelhooks.boards.stores.ledger import Found
from otelhooks.core.faults import contained, count_drop, warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.core.registry import HookRegistry
from otelhooks.patching.engine import Missing
from otelhooks.patching.in_order import InOrder, lost_to_an_interrupt
from otelhooks.patching.introspect import is_refusal, promises_a_result
from otelhooks.rules import KanbanRule

current_call: ContextVar["StoreCall | None"] = ContextVar("otelhooks.kanban", default=None)


class Board(Protocol):
    """What a call needs to know of the patch that it runs under."""

    rule: KanbanRule
    registry: HookRegistry
    source: str


class StoreCall:
    """One call of a patched method: the comparison around it, and announcing what that finds.

    A call made inside another leaves the announcing to that one, which may yet roll back.
    """

    def __init__(
        self,
        board: Board,
        method: Any,
        arguments: dict[str, Any],
        comparison: Comparison,
        outer: "StoreCall | None",
        database: Any,
    ) -> None:
        self._database = database
        self._uncommitted = False
        self._django: Any = None
        if "django.db.models" in sys.modules:
            self._django = orms("django.commits").TransactionsUsed()
        """Django's connections that are in a transaction, and that our reads have used."""
        self.board = board
        self.outer = outer
        self.open = True
        self.reading = False
        self._method = method
        self._arguments = arguments
        self._comparison = comparison
        self._comparisons = [comparison]
        self._may_have_changed = comparison.interest.kind != "claim"
        self._queues: list[InOrder] = []
        self._is_unread = False
        """Whether the method may have made changes that we have yet to read."""

    async def before(self) -> None:
        self._comparison.ledger.enter(self._comparison.interest)
        same_store = self.outer and self.outer._comparison.ledger is self._comparison.ledger
        outer = self.outer._comparison if self.outer and same_store else None
        # Our read may flush if the store is about to read the task too, which would flush anyway.
        may_flush = self._comparison.interest.kind != "create"
        if not await self._read(self._comparison.before(self._arguments, outer), may_flush):
            self._drop_own_comparison()
        self._is_unread = True

    def returned(self, result: Any) -> Any:
        # If a claim was refused, any change that we see is the winner's, and not ours to announce.
        found_nothing = result is None and promises_a_result(self._method)
        self._may_have_changed |= not (is_refusal(result) or found_nothing)
        contained(self._comparison.returned)(result)
        return result

    async def after(self) -> None:
        await self._compare()
        self._is_unread = False

    async def _compare(self) -> None:
        if not self._may_have_changed:
            self._drop_own_comparison()
        outer = self.outer
        if outer is not None and outer.open and not outer.reading:
            # A store that wraps another holds the same tasks: the outer one speaks for both.
            kept = [c for c in self._comparisons if c.ledger is outer._comparison.ledger]
            outer._comparisons += kept
            self._comparisons = [c for c in self._comparisons if c not in kept]
            return
        self._uncommitted = self._database is not None and self._database.is_open()
        for comparison in self._comparisons:
            await self._read(comparison.after(self._queue))
        if self._database is not None and any(
            c.interest.kind == "create" for c in self._comparisons
        ):
            for record in filter(self._comparison.reader.has_status, self._database.added()):
                self._database.at_flush(partial(self._saved, record))

    def end(self) -> None:
        """Announce what we found, and leave the ledger. This may be run again."""
        self.open = self.reading = False
        self._stop_reading()
        if self._is_unread:
            publish([lost_to_an_interrupt()])
            self._is_unread = False
        for queue in self._queues:
            queue.run(lambda announcement: publish([announcement]))
        for comparison in self._comparisons:
            comparison.ledger.leave(comparison.interest)

    def _saved(self, record: object) -> None:
        """A new object has its id and its default status only once it has been flushed."""
        if task := self._comparison.reader.task(None, record):
            self._queue(self._comparison.ledger.created(task))

    def _drop_own_comparison(self) -> None:
        if self._comparison in self._comparisons:
            self._comparison.ledger.leave(self._comparison.interest)
            self._comparisons.remove(self._comparison)

    def _queue(self, found: Found) -> None:
        board = self.board
        for change, queue in found:
            announce = deferred([*emissions(change, board.source, board.rule)], board.registry)
            if self._database is not None and self._uncommitted:
                self._database.at_commit(
                    announce, partial(self._comparison.ledger.forget, change.task_id)
                )
            elif self._django:
                orms("django.commits").at_commit(self._django[0], announce)
            else:
                self._queues.append(queue)
                queue.waiting.append(announce)

    async def _read(self, reading: Awaitable[None], may_flush: bool = False) -> bool:
        self.reading = True
        database = self._database
        was_open, was_broken = (
            bool(database and database.is_open()),
            bool(database and database.is_broken()),
        )
        try:
            try:
                if self._django is not None:
                    self._django.start()
                if database is not None and not may_flush:
                    database.stop_autoflush()
                await reading
            finally:
                self._stop_reading()
                if database is not None and not was_open:
                    await database.end_our_read()
        except Exception as error:
            let_through(error)
            if database is not None and database.is_broken() and not was_broken:
                raise error.__cause__ or error from None
            if any(connection.needs_rollback for connection in self._django or ()):
                return False  # Whatever the call changed is about to be undone.
            message = "otelhooks: can't tell what %s.%s changed: %s"
            why = str(error) if isinstance(error, Missing) else type(error).__name__
            source, name = self.board.source, self._method.__name__
            warn_once(("read", source, why), message, source, name, why)
            count_drop("unreadable")
            return False
        finally:
            self.reading = False
        return True

    def _stop_reading(self) -> None:
        if self._django is not None:
            self._django.stop()
        if self._database is not None:
            self._database.restore_autoflush()
