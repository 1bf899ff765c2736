"""Wrapping the methods of a store that may change its tasks."""

import inspect
import os
import sys
import traceback
import weakref
from functools import partial
from itertools import takewhile
from types import ModuleType
from typing import Any

from otelhooks import rules
from otelhooks.boards.libraries import libraries
from otelhooks.boards.stores import conventions
from otelhooks.boards.stores.before_and_after import Comparison
from otelhooks.boards.stores.conventions import Kind, StoreReader
from otelhooks.boards.stores.ledger import Ledger
from otelhooks.boards.stores.lock_check import LockCheck
from otelhooks.boards.stores.store_call import StoreCall, current_call
from otelhooks.boards.stores.turns import Turns
from otelhooks.core import loops
from otelhooks.core.context import holding
from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import contained
from otelhooks.core.interrupts import let_through, signal_handlers
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.unpatched import at_fork
from otelhooks.kit.interrupt_safe import always, with_value
from otelhooks.patching.engine import (
    Missing,
    Patch,
    is_covered,
    with_subclasses,
    wrap_methods,
)
from otelhooks.patching.introspect import arguments_of, is_coroutine_function
from otelhooks.patching.proxies import Wrapper
from otelhooks.rules import KanbanRule

_READ_WHEN_CANCELLED = 1.0
_NEEDS_LIST = ", but it sees only tasks that it is given: say how all are read, with list"

_ledgers: dict[tuple[int, int], Ledger] = {}
at_fork(after_in_child=_ledgers.clear)  # Another thread may have held a ledger's lock at the fork.


def cover(patch: Patch, target: Any, rule: KanbanRule, registry: HookRegistry | None) -> None:
    rules.check_names(rule, with_subclasses(target))
    if not is_readable(target, rule):
        raise Missing("it has no get_task or list_tasks that only reads: name one with get or list")
    stores = _PatchedStores(target, rule, registry)
    if not wrap_methods(patch, target, partial(stores.choose, patch)):
        raise Missing("no method has a conventional name: name them with create, move, ...")
    patch.report.if_silent = "we saw no wrapped method change a task. `otelhooks doctor` lists them"
    for member in with_subclasses(target):
        for name, what in zip(conventions.readers(member, rule), ("a task", "all"), strict=True):
            if name:
                patch.report.note(name, "called", f"to read {what}")


def is_readable(target: Any, rule: KanbanRule) -> bool:
    return any(any(conventions.readers(member, rule)) for member in with_subclasses(target))


class _PatchedStores:
    """What the calls under one patch share."""

    def __init__(self, target: Any, rule: KanbanRule, registry: HookRegistry | None) -> None:
        self.rule = rule
        self.registry = registry or default
        self.source = str(target.__name__)
        self._module = target if isinstance(target, ModuleType) else None
        self._readers: dict[type, tuple[str | None, str | None]] = {}
        self._can_list = any(conventions.readers(c, rule)[1] for c in with_subclasses(target))
        self._returning_ids: set[str] = set()
        self._locks = LockCheck()
        self._turns_by_process: dict[int, Turns] = {}

    def choose(self, patch: Patch, name: str, function: Any) -> Wrapper | None:
        kind = conventions.kind_of(name, self.rule)
        if kind is None:
            patch.report.note_unnamed(name, self.rule.ignore)
            return None
        if inspect.isgeneratorfunction(inspect.unwrap(function)):
            patch.report.note(name, "skipped", "it is a generator")
            return None
        is_blind = kind == "bulk" and not self._can_list
        patch.report.note(name, "wrapped", f"as {kind}{_NEEDS_LIST if is_blind else ''}")
        return partial(self._async if is_coroutine_function(function) else self._sync, kind)

    def _sync(self, kind: Kind, wrapped: Any, store: Any, args: Any, kwargs: Any) -> Any:
        call = self._begin(kind, wrapped, store, args, kwargs)
        if call is None:
            return wrapped(*args, **kwargs)

        def compared() -> Any:
            run_now(call.before())
            try:
                return call.returned(wrapped(*args, **kwargs))
            finally:
                run_now(call.after())

        run = partial(with_value, current_call, call, compared)
        return always(partial(self._turns().take, run) if self.rule.exclusive else run, call.end)

    async def _async(self, kind: Kind, wrapped: Any, store: Any, args: Any, kwargs: Any) -> Any:
        call = self._begin(kind, wrapped, store, args, kwargs)
        if call is None:
            return await wrapped(*args, **kwargs)

        async def compared() -> Any:
            with holding(current_call, call):
                await call.before()
                try:
                    result = call.returned(await wrapped(*args, **kwargs))
                    await call.after()
                except BaseException as error:
                    if isinstance(error, Exception) or loops.is_cancellation(error):
                        with loops.cleaning_up(_READ_WHEN_CANCELLED):
                            await call.after()
                    raise
                return result

        takes_turns = self.rule.exclusive and call.outer is None and loops.is_running()
        try:
            result = await (self._turns().await_and_take(compared) if takes_turns else compared())
            call.end()
        except BaseException:
            call.end()
            raise
        return result

    def _turns(self) -> Turns:
        """This process's turns. A forked child needs new ones: the thread with the turn is gone."""
        turns = self._turns_by_process
        return turns.get(os.getpid()) or turns.setdefault(os.getpid(), Turns(self.source))

    @contained
    def _begin(
        self, kind: Kind, wrapped: Any, store: Any, args: Any, kwargs: Any
    ) -> StoreCall | None:
        store = self._module or store
        outer = current_call.get()
        if outer is not None and self._is_called_by_a_handler():
            outer = None
        if (outer and outer.reading) or (self.registry is default and is_covered(store)):
            return None
        names = self._readers.get(type(store)) or conventions.readers(store, self.rule)
        self._readers[type(store)] = names
        arguments = arguments_of(wrapped, args, kwargs)
        reader = StoreReader(store, names, self.rule, wrapped.__name__, arguments, self._locks)
        if inspect.iscoroutinefunction(reader.getter) and not is_coroutine_function(wrapped):
            # A sync method of an async store can only schedule a change, which we will hear when it
            # is made.
            return None
        nested = outer and outer.open and outer.patch.registry is self.registry
        comparison = Comparison(_ledger_of(store, self.registry), reader, kind, self._returning_ids)
        reader.running_calls = comparison.ledger.calls
        databases = libraries().databases_for(
            reader, outer.databases if outer else {}, bool(nested)
        )
        reader.databases = databases.values()
        return StoreCall(self, wrapped, arguments, comparison, outer if nested else None, databases)

    def _is_called_by_a_handler(self) -> bool:
        """Whether a signal handler makes this call. It is then no part of the interrupted one."""
        wrappers = (self._sync.__code__, self._async.__code__)
        callers = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
        next(filter(wrappers.__contains__, callers))  # That of the new call.
        return not signal_handlers().isdisjoint(
            takewhile(lambda code: code not in wrappers, callers)
        )


def _ledger_of(store: object, registry: HookRegistry) -> Ledger:
    key = (id(store), id(registry))
    if key not in _ledgers:
        try:
            weakref.finalize(store, _ledgers.pop, key, None).atexit = False
        # It has __slots__ and takes no weak reference, so its whole class shares a ledger.
        except TypeError as error:
            let_through(error)
            return _ledger_of(type(store), registry)
    return _ledgers.get(key) or _ledgers.setdefault(key, Ledger())
