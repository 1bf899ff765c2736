"""One call to a store: read the tasks before it and after it, and find what changed.

The reading is written as coroutines, which for a sync store never suspend.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from otelhooks.boards.changes import STATUSES, Task
from otelhooks.boards.libraries import libraries
from otelhooks.boards.stores.conventions import Kind, StoreReader
from otelhooks.boards.stores.ledger import Found, Ledger, Readings, RunningCall
from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.patching.engine import Missing
from otelhooks.patching.introspect import field, is_id

_MAY_REPEAT = re.compile(r"idempoten|dedup|external_id")
_NOT_FOUND = re.compile(r"NotFound|DoesNotExist|NoResult|NoSuch|Unknown|Missing")


class Comparison:
    """Reads the tasks that one call may change, before and after it, by way of the ledger."""

    def __init__(
        self, ledger: Ledger, reader: StoreReader, kind: Kind, returning_ids: set[str]
    ) -> None:
        """`returning_ids` gathers the create methods that turn out to return the new task's id."""
        self._returning_ids = returning_ids
        self.ledger = ledger
        self.call = RunningCall(kind)
        self.reader = reader
        self._ids: dict[str, Any] = {}
        self._created: list[str] = []
        self.is_blind = True
        """Whether we know of no task that the call was about, and can't list them all."""

    async def before(self, arguments: Mapping[str, Any], outer: "Comparison | None") -> None:
        reader, kind = self.reader, self.call.kind
        ids = None if kind == "bulk" and reader.lister else reader.named_ids(kind)
        # A bare `save()` stores what other calls have changed.
        self.is_blind = ids is None and (reader.method != "save" or bool(arguments))
        if ids is not None:
            await self._note(ids, outer)
        elif kind == "create":
            if outer is None:
                await self._forget_freed_ids()
            may_repeat = any(v and _MAY_REPEAT.search(k) for k, v in arguments.items())
            if may_repeat or reader.method not in self._returning_ids:
                await self._note_board(outer)
        elif kind == "bulk" or not await self._note([reader.first_arguments_id()], outer):
            await self._note_board(outer)

    def returned(self, result: object) -> None:
        """A new task's id is in what `create` returns."""
        if self.call.kind == "create":
            named = [*self._ids.values()]
            for item in result if isinstance(result, list) else [result]:
                if named and is_id(item) and _is_a_remark(item, named):
                    continue
                task_id = self.reader.id_of(item)
                if task_id is None and not self.call.keys and field(item, STATUSES) is not None:
                    self._warn_of_no_id(item)
                if task_id is not None and str(task_id) not in self._ids:
                    self._add(task_id)
                    self._created.append(str(task_id))

    async def after(self, queue: Callable[[Found], None]) -> None:
        """Hand the changes to `queue`."""
        ledger, stale = self.ledger, True
        while stale:
            ticket = ledger.ticket()
            readings = await self._read_scope()
            stale = ledger.settle(self.call, self._created, readings, ticket, queue)
        created = [key for key in self._created if readings.get(key)]
        if created and created != ["1"]:  # That may be a count of rows.
            self._returning_ids.add(self.reader.method)
        self.is_blind &= not created

    def _warn_of_no_id(self, record: object) -> None:
        if not self.call.whole_board:
            message = "otelhooks: %s returned a %s that has no id: name it with id_field"
            warn_once(self.reader.method, message, self.reader.method, type(record).__name__)

    def _add(self, task_id: object) -> None:
        self._ids[str(task_id)] = task_id
        self.call.keys.add(str(task_id))

    async def _note(self, ids: Iterable[Any], outer: "Comparison | None") -> bool:
        """Read these tasks into the ledger. Returns whether any exists, or an outer call has it."""
        any_found = False
        for task_id in ids:
            if task_id is None:
                continue
            key = str(task_id)
            self._add(task_id)
            self.is_blind = False
            # An outer call may hold the store's lock, so inside one we read as little as we can.
            if outer is not None and outer.call.covers(key):
                any_found = True
                continue
            record = await self._get(task_id, may_be_gone=self.call.kind == "create")
            changed_in_place = record is not None and self.reader.was_passed(record)
            task = (changed_in_place and self.ledger.recall(key)) or self.reader.task(
                task_id, record
            )
            self.ledger.note({key: task})
            any_found |= task is not None
        return any_found

    async def _forget_freed_ids(self) -> None:
        """A store may give out its highest id again, after a deletion that we didn't hear."""
        while self.reader.getter and (highest := self.ledger.highest_id()) is not None:
            if await self._get(highest, may_be_gone=True) is not None:
                return
            self.ledger.forget(highest)

    async def _note_board(self, outer: "Comparison | None") -> None:
        if self.reader.lister and not (outer and outer.call.whole_board):
            self.call.whole_board, self.is_blind = True, False
            self.ledger.note(await self._list())
            self.call.met.clear()  # The tasks just listed existed before this call.

    async def _list(self) -> dict[str, Task | None]:
        return {str(i): self.reader.task(i, record) for i, record in await self.reader.all()}

    async def _read_scope(self) -> Readings:
        readings, ids = {}, self._ids
        if self.call.whole_board:
            readings = await self._list()
            # A list may leave out archived tasks, so ask for each that seems to be gone.
            ids = {**{str(task.id): task.id for task in self.ledger.existing()}, **ids}
        for key, task_id in ids.items():
            if key not in readings and not (key in self._created and _is_odd(task_id, readings)):
                record = await self._get(task_id, self.call.kind in ("delete", "bulk"))
                readings[key] = self.reader.task(task_id, record)
        return readings

    async def _get(self, task_id: object, may_be_gone: bool) -> Any:
        try:
            return await self.reader.get(task_id)
        except Missing:
            raise
        except Exception as error:
            let_through(error)
            if isinstance(error, LookupError | ValueError):
                return None
            may_be_gone &= not libraries().is_a_database_error(error)
            if may_be_gone or _NOT_FOUND.search(type(error).__name__):
                return None
            raise Missing(f"reading a task raised {type(error).__name__}") from error


def _is_a_remark(result: object, named: list[Any]) -> bool:
    """Whether a create that was given ids has returned a count of rows or a message.

    A number may yet be an id: the store may number a task that also has a `uuid`.
    """
    is_like_them = type(result) in map(type, named)
    return result in (0, len(named)) if is_like_them else type(result) is not int


def _is_odd(task_id: object, readings: Readings) -> bool:
    """Whether we have found tasks, and none has an id of that type."""
    found = (type(task.id) for task in readings.values() if task)
    return any(readings.values()) and type(task_id) not in found
