"""One call to a patched store, from the read before it to the announcement after it."""

from collections.abc import Awaitable
from contextvars import ContextVar
from functools import partial
from typing import Any, Protocol

from otelhooks.core.faults import contained, count_drop, warn_once
from otelhooks.core.registry import HookRegistry
from otelhooks.core.rules import KanbanRule
from otelhooks.patching import transactions
from otelhooks.patching.engine import Missing
from otelhooks.patching.moves import emissions, publish, ready
from otelhooks.patching.order import InOrder
from otelhooks.patching.reading import is_refusal
from otelhooks.patching.watch import Found, Watch

current_call: ContextVar["StoreCall | None"] = ContextVar("otelhooks.kanban", default=None)


class Board(Protocol):
    rule: KanbanRule
    registry: HookRegistry
    source: str


class StoreCall:
    """A call made inside another leaves the announcing to that one, which may yet roll back."""

    def __init__(
        self,
        board: Board,
        method: Any,
        arguments: dict[str, Any],
        watch: Watch,
        outer: "StoreCall | None",
        session: transactions.Session | None,
    ) -> None:
        self._session = session
        self._uncommitted = False
        self.board = board
        self.outer = outer
        self.open = True
        self.reading = False
        self._method = method
        self._arguments = arguments
        self._watch = watch
        self._watches = [watch]
        self._settles = watch.scope.kind != "claim"
        self._queues: list[InOrder] = []

    def __enter__(self) -> None:
        self._token = current_call.set(self)

    def __exit__(self, *_: object) -> None:
        self.open = False
        current_call.reset(self._token)

    async def before(self) -> None:
        same_store = self.outer and self.outer._watch.ledger is self._watch.ledger
        outer = self.outer._watch if self.outer and same_store else None
        if not await self._read(self._watch.before(self._arguments, outer)):
            self._drop_own_watch()

    def returned(self, result: Any) -> Any:
        # A claim that lost a race sees the winner's change, perhaps through another connection.
        promised = getattr(self._method, "__annotations__", {}).get("return") not in (None, "None")
        self._settles |= not (is_refusal(result) or (result is None and promised))
        contained(self._watch.returned)(result)
        return result

    async def after(self) -> None:
        if not self._settles:
            self._drop_own_watch()
        outer = self.outer
        if outer is not None and outer.open and not outer.reading:
            # A store that wraps another holds the same tasks: the outer one speaks for both.
            kept = [w for w in self._watches if w.ledger is outer._watch.ledger]
            outer._watches += kept
            self._watches = [w for w in self._watches if w not in kept]
            return
        self._uncommitted = self._session is not None and self._session.is_open()
        for watch in self._watches:
            await self._read(watch.after(self._queue))

    def announce(self) -> None:
        try:
            for queue in self._queues:
                queue.run()
        finally:
            for watch in self._watches:
                watch.ledger.leave(watch.scope)

    def _drop_own_watch(self) -> None:
        if self._watch in self._watches:
            self._watches.remove(self._watch)
            self._watch.ledger.leave(self._watch.scope)

    def _queue(self, found: Found) -> None:
        board = self.board
        for change, queue in found:
            events = emissions([change], board.source, board.rule)
            news = partial(publish, [ready(event, board.registry) for event in events])
            if self._session is not None and self._uncommitted:
                self._session.at_commit(news, partial(self._watch.ledger.forget, change.task_id))
            else:
                queue.add(news)
                self._queues.append(queue)

    async def _read(self, reading: Awaitable[None]) -> bool:
        self.reading = True
        idle = self._session if self._session and not self._session.is_open() else None
        try:
            try:
                await reading
            finally:
                if idle is not None:
                    await idle.end_our_read()
        except Exception as error:
            message = "otelhooks: can't tell what %s.%s changed: %s"
            why = str(error) if isinstance(error, Missing) else type(error).__name__
            source, name = self.board.source, self._method.__name__
            warn_once(("read", source, why), message, source, name, why)
            count_drop("unreadable")
            return False
        finally:
            self.reading = False
        return True
