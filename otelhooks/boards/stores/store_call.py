"""One call to a patched store, from the read before it to the announcement after it."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, Protocol

from otelhooks.boards.changes import Change, deferred, emissions, publish
from otelhooks.boards.stores.before_and_after import Comparison
from otelhooks.boards.stores.database import Database
from otelhooks.boards.stores.ledger import Found
from otelhooks.core.context import holding
from otelhooks.core.faults import contained, count_drop, warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.core.registry import HookRegistry
from otelhooks.kit.announcements import Announcement, AnnouncementQueue, lost_to_an_interrupt
from otelhooks.kit.subscribers.queries import is_our_read
from otelhooks.patching.engine import Missing
from otelhooks.patching.introspect import is_refusal, promises_a_result
from otelhooks.rules import KanbanRule

current_call: ContextVar["StoreCall | None"] = ContextVar("otelhooks.kanban", default=None)


class StorePatch(Protocol):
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
        patch: StorePatch,
        method: Any,
        arguments: dict[str, Any],
        comparison: Comparison,
        outer: "StoreCall | None",
        databases: dict[str, Database],
    ) -> None:
        self.databases = databases
        self.patch = patch
        self.outer = outer
        self.open = True
        self.reading = False
        self._method = method
        self._arguments = arguments
        self.comparison = comparison
        self.comparisons = [comparison]
        self._may_have_changed = comparison.call.kind != "claim"
        self._has_returned = self._has_found = False
        self._queues: list[AnnouncementQueue] = []
        self._is_unread = False
        """Whether the method may have made changes that we have yet to read."""

    async def before(self) -> None:
        self.comparison.ledger.enter(self.comparison.call)
        same_store = self.outer and self.outer.comparison.ledger is self.comparison.ledger
        outer = self.outer.comparison if self.outer and same_store else None
        if not await self._read(partial(self.comparison.before, self._arguments, outer)):
            self._drop_own_comparison()
        self._is_unread = True

    def returned(self, result: Any) -> Any:
        # If a claim was refused, any change that we see is the winner's, and not ours to announce.
        found_nothing = result is None and promises_a_result(self._method)
        self._may_have_changed |= not (is_refusal(result) or found_nothing)
        self._has_returned = not is_refusal(result)
        contained(self.comparison.returned)(result)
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
            kept = [c for c in self.comparisons if c.ledger is outer.comparison.ledger]
            outer.comparisons += kept
            for comparison in kept:
                comparison.reader.databases = outer.databases.values()
            self.comparisons = [c for c in self.comparisons if c not in kept]
            return
        were_read = [await self._read(partial(c.after, self._queue)) for c in self.comparisons]
        if were_read and all(were_read):
            self._account_for_the_unseen()

    @contained
    def _account_for_the_unseen(self) -> None:
        """Wait for new tasks that have no row yet, and count a change that we can't read."""
        databases, comparisons = self.databases.values(), self.comparisons
        if any(comparison.call.kind == "create" for comparison in comparisons):
            self._has_found |= any(database.hold_unsaved(self._saved) for database in databases)
        if self._has_found or not self._has_returned:
            return
        if all(comparison.is_blind for comparison in comparisons):
            self._lose("it names no task that we know of: set id_arg or list, or ignore it")
        elif any(database.may_hide_a_change() for database in databases):
            self._lose(
                "its getter can't see a change before the flush or the commit: name the model"
            )

    def end(self) -> None:
        """Announce what we found, and leave the ledger. This may be run again."""
        self.open = self.reading = False
        for database in self.databases.values():
            database.end()
        self.databases.clear()  # They keep the program's sessions and objects alive.
        if self._is_unread:
            publish([lost_to_an_interrupt()])
            self._is_unread = False
        for queue in self._queues:
            queue.run(lambda announcement: publish([announcement]))
        for comparison in self.comparisons:
            comparison.ledger.leave(comparison.call)

    def _saved(self, record: object) -> list[Announcement]:
        """Announce a new object, now that its row has given it an id and a default status."""
        if (task := self.comparison.reader.task(None, record)) is None:
            return []
        # The flush may come in a later call, on another store object that shares the session.
        if (call := current_call.get()) is not None and call.open and call.patch is self.patch:
            call.comparison.ledger.created(task)
        return [self._announcement(self.comparison.ledger.created(task))]

    def _drop_own_comparison(self) -> None:
        if self.comparison in self.comparisons:
            self.comparison.ledger.leave(self.comparison.call)
            self.comparisons.remove(self.comparison)

    def _announcement(self, change: Change) -> Announcement:
        patch = self.patch
        announcement = deferred([*emissions(change, patch.source, patch.rule)], patch.registry)
        announcement.if_undone = partial(self.comparison.ledger.forget, change.task_id)
        return announcement

    def _queue(self, found: Found) -> None:
        for change, queue in found:
            self._has_found, announcement = True, self._announcement(change)
            if not any(each.hold(change.task_id, announcement) for each in self.databases.values()):
                self._queues.append(queue)
                queue.waiting.append(announcement)

    async def _read(self, read: Callable[[], Awaitable[None]]) -> bool:
        self.reading, databases = True, [*self.databases.values()]
        try:
            try:
                for database in databases:
                    await database.before_our_read()
                with holding(is_our_read, True):
                    await read()
            finally:
                for database in reversed(databases):
                    await database.after_our_read()
        except Exception as error:
            let_through(error)
            if not any(database.is_doomed() for database in databases):
                self._lose(str(error) if isinstance(error, Missing) else type(error).__name__)
            return False
        finally:
            self.reading = False
        return True

    def _lose(self, why: str) -> None:
        message = "otelhooks: can't tell what %s.%s changed: %s"
        source = self.patch.source
        warn_once(("read", source, why), message, source, self._method.__name__, why)
        count_drop("unreadable")
