"""`patch_kanban`: board events for any store, by comparing its tasks before and after each call."""

import asyncio
import inspect
import threading
import weakref
from collections.abc import Awaitable
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from types import ModuleType
from typing import Any

from otelhooks.core import rules
from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import contained, count_drop, warn_once
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.rules import KanbanRule
from otelhooks.patching import stores
from otelhooks.patching.engine import (
    Missing,
    Patch,
    family_of,
    is_covered,
    once,
    wrap_family,
)
from otelhooks.patching.ledger import Ledger
from otelhooks.patching.moves import prepare, publish
from otelhooks.patching.order import InOrder
from otelhooks.patching.proxies import Wrapper
from otelhooks.patching.reading import arguments_of, is_coroutine_function, is_refusal
from otelhooks.patching.stores import Kind, Reader
from otelhooks.patching.watch import Found, Watch

_current: ContextVar["_Call | None"] = ContextVar("otelhooks.kanban", default=None)
_ledgers: dict[tuple[int, int], Ledger] = {}


def patch_kanban(target: object, *, registry: HookRegistry | None = None, **rule: Any) -> Patch:
    """Make a store announce its changes. `target` is a class, a module or "pkg.module:Class".

    Conventional method names need no `rule`. A target that is not imported yet is patched then.
    """
    return apply(rules.make(KanbanRule, target, rule), registry)


def apply(rule: KanbanRule, registry: HookRegistry | None = None) -> Patch:
    def cover(patch: Patch, target: Any) -> None:
        family = family_of(target)
        rules.check_names(rule, lambda name: any(hasattr(member, name) for member in family))
        if not any(any(stores.readers(member, rule)) for member in family):
            raise Missing("it has no get_task or list_tasks: name one with get or list")
        if not wrap_family(patch, target, _Board(target, rule, registry).choose):
            raise Missing("no method has a conventional name: name them with create, move, ...")

    return once(("kanban", rule, registry or default), rule.target, cover)


class _Board:
    """What the calls under one patch share."""

    def __init__(self, target: Any, rule: KanbanRule, registry: HookRegistry | None) -> None:
        self.rule = rule
        self.registry = registry or default
        self.source = str(target.__name__)
        self._module = target if isinstance(target, ModuleType) else None
        self._readers: dict[type, tuple[str | None, str | None]] = {}
        self._turn = threading.RLock() if rule.exclusive else nullcontext()
        self._async_turns: weakref.WeakKeyDictionary[Any, asyncio.Lock] = (
            weakref.WeakKeyDictionary()
        )

    def choose(self, name: str, function: Any) -> Wrapper | None:
        kind = stores.kind_of(name, self.rule)
        if kind is None or inspect.isgeneratorfunction(inspect.unwrap(function)):
            return None
        return partial(self._async if is_coroutine_function(function) else self._sync, kind)

    def _sync(self, kind: Kind, wrapped: Any, store: Any, args: Any, kwargs: Any) -> Any:
        call = self._begin(kind, wrapped, store, args, kwargs)
        if call is None:
            return wrapped(*args, **kwargs)
        try:
            with self._turn, call:
                run_now(call.before())
                try:
                    return call.returned(wrapped(*args, **kwargs))
                finally:
                    run_now(call.after())
        finally:
            call.announce()

    async def _async(self, kind: Kind, wrapped: Any, store: Any, args: Any, kwargs: Any) -> Any:
        call = self._begin(kind, wrapped, store, args, kwargs)
        if call is None:
            return await wrapped(*args, **kwargs)
        turn: Any = nullcontext()
        if self.rule.exclusive and call.outer is None:
            turn = self._async_turns.setdefault(asyncio.get_running_loop(), asyncio.Lock())
        try:
            async with turn:
                with call:
                    await call.before()
                    try:
                        result = call.returned(await wrapped(*args, **kwargs))
                    except (Exception, asyncio.CancelledError):
                        await call.after()
                        raise
                    await call.after()
                    return result
        finally:
            call.announce()

    @contained
    def _begin(
        self, kind: Kind, wrapped: Any, store: Any, args: Any, kwargs: Any
    ) -> "_Call | None":
        store = self._module or store
        outer = _current.get()
        if (outer and outer.reading) or (self.registry is default and is_covered(store)):
            return None
        names = self._readers.get(type(store)) or stores.readers(store, self.rule)
        self._readers[type(store)] = names
        arguments = arguments_of(wrapped, args, kwargs)
        reader = Reader(store, names, self.rule, arguments)
        if inspect.iscoroutinefunction(reader.getter) and not is_coroutine_function(wrapped):
            return None  # It can only have scheduled a change, through a method that we do watch.
        nested = outer and outer.open and outer.board.registry is self.registry
        watch = Watch(_ledger_of(store, self.registry), reader, kind)
        return _Call(self, wrapped, arguments, watch, outer if nested else None)


class _Call:
    """A call made inside another leaves the announcing to that one, which may yet roll back."""

    def __init__(
        self,
        board: _Board,
        method: Any,
        arguments: dict[str, Any],
        watch: Watch,
        outer: "_Call | None",
    ) -> None:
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
        self._token = _current.set(self)

    def __exit__(self, *_: object) -> None:
        self.open = False
        _current.reset(self._token)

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
            queue.add(partial(publish, prepare([change], board.source, board.rule, board.registry)))
            self._queues.append(queue)

    async def _read(self, reading: Awaitable[None]) -> bool:
        self.reading = True
        try:
            await reading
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


def _ledger_of(store: object, registry: HookRegistry) -> Ledger:
    key = (id(store), id(registry))
    if key not in _ledgers:
        try:
            weakref.finalize(store, _ledgers.pop, key, None).atexit = False
        except TypeError:  # With __slots__ we can't see it die, so its class's stores share one.
            return _ledger_of(type(store), registry)
    return _ledgers.get(key) or _ledgers.setdefault(key, Ledger())
