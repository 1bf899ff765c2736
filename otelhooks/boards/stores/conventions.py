"""The conventions of task stores: which methods change tasks, and how tasks are read."""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping, Sized
from enum import Enum
from functools import partial
from itertools import filterfalse
from typing import Any, Literal

from otelhooks.boards.changes import ASSIGNEES, BOARDS, ID_FIELDS, IDS, NOUNS, STATUSES, Task
from otelhooks.boards.stores.code_names import may_take_away
from otelhooks.boards.stores.database import Database
from otelhooks.boards.stores.lock_check import LockCheck
from otelhooks.core.interrupts import let_through, suppress
from otelhooks.patching.engine import Missing
from otelhooks.patching.introspect import field, is_id, label, parameters
from otelhooks.rules import KanbanRule

Kind = Literal["create", "move", "claim", "delete", "bulk"]

_A_NOUN = f"_({'|'.join(NOUNS)})"
_KINDS: dict[Kind, str] = {
    "bulk": r"(bulk|batch)_\w+|clear|purge(_\w+)?",
    "create": rf"(create|add|insert|new|save|put|upsert)({_A_NOUN}s?|_many)?",
    "claim": r"(claim|acquire|take)(_\w+)?",
    "delete": rf"(delete|remove|drop|destroy)({_A_NOUN}s?|_many)?",
    "move": (
        r"(move|update|transition|advance|promote|complete|finish|fail|block|unblock|release"
        r"|reclaim|reopen|archive|unarchive|restore|assign|mark|retry|requeue|resolve)(_\w+)?"
        rf"|(start|close|cancel|edit|patch|reset){_A_NOUN}s?"
        rf"|(set|change)({_A_NOUN})?_(status|state|column|stage|lane)"
    ),
}
_READ = ("get", "find", "fetch", "load", "read")
_GETTERS = (
    *(f"{verb}_{noun}" for noun in NOUNS for verb in _READ),
    *("get_task_by_id", "get_by_id", *_READ, "__getitem__"),
)
_LISTERS = (
    *(f"{verb}_{noun}s" for noun in NOUNS for verb in ("list", "all", "get_all", "get")),
    *("list_all", "get_all", "list", "all", "tasks"),
)
_NOT_AN_ID = re.compile(r"(worker|agent|consumer)(_id|_name)?|timeout|block|wait|(file)?path|file")
_SURELY_READS = re.compile(rf"(get|find){_A_NOUN}|\w+_by_id|(list|all|get_all)_\w+")


def kind_of(method: str, rule: KanbanRule) -> Kind | None:
    if method in rule.ignore:
        return None
    named = (kind for kind in _KINDS if method in getattr(rule, kind))
    conventional = (kind for kind, names in _KINDS.items() if re.fullmatch(names, method))
    return next(named, None) or next(conventional, None)


def readers(store: object, rule: KanbanRule) -> tuple[str | None, str | None]:
    """The names of the store's getter and lister. Unless the rule names them, they only read."""

    def first(named: str, conventional: Iterable[str]) -> str | None:
        found = (
            n for n in ([named] if named else conventional) if callable(getattr(store, n, None))
        )
        return next((name for name in found if named or _only_reads(store, name, rule)), None)

    return first(rule.get, _GETTERS), rule.list or first("", _LISTERS)


def _only_reads(store: object, name: str, rule: KanbanRule) -> bool:
    """Whether it is safe to call this method.

    A `get` may take a task off a queue, a `load` may reread a file, and `[]` may make a default.
    """
    function = getattr(store, name)
    if name in _GETTERS:
        try:
            listed = [p for p in parameters(function).values() if p.name not in ("self", "cls")]
        except (TypeError, ValueError) as error:  # A built-in with no signature.
            let_through(error)
            return False
        id_parameter = _id_parameter(listed, rule)
        if not id_parameter or _NOT_AN_ID.fullmatch(id_parameter):
            return False
    if name in ("get", "__getitem__") and hasattr(store, "__missing__"):
        # Both would call `__missing__`, which may add a task. The built-in `dict.get` doesn't.
        return name == "get" and not hasattr(function, "__code__")
    return bool(_SURELY_READS.fullmatch(name)) or not may_take_away(store, name)


def _id_parameter(listed: list[inspect.Parameter], rule: KanbanRule) -> str:
    """Which of a getter's parameters takes the id."""
    names = [p.name for p in listed]
    required = [p.name for p in listed if p.default is p.empty] or names
    known = (name for name in (rule.id_arg, *IDS) if name in names)
    return next(known, required[-1] if required else "")


def _lister(store: object, path: str) -> Any:
    """A function that lists the tasks. An attribute is read each time, as it may be replaced."""
    member = inspect.getattr_static(store, path, None)
    if callable(member) or isinstance(member, classmethod):
        return getattr(store, path)

    def read() -> Any:
        found = field(store, [path]) if "." in path else getattr(store, path)
        return found() if inspect.ismethod(found) else found

    return read


class StoreReader:
    """Reads a store on behalf of one call, passing on its connection, board or the like."""

    def __init__(
        self,
        store: object,
        names: tuple[str | None, str | None],
        rule: KanbanRule,
        method: str,
        arguments: Mapping[str, Any],
        locks: LockCheck,
    ) -> None:
        self.getter: Any = names[0] and getattr(store, names[0])
        self.lister: Any = names[1] and _lister(store, names[1])
        self.method = method
        self.databases: Iterable[Database] = ()
        self.running_calls: Sized = ()
        self._store = store
        self._rule = rule
        self._locks = locks
        self._arguments = arguments
        self._id_fields = (rule.id_field,) if rule.id_field else ID_FIELDS
        self._status_fields = (rule.status_field,) if rule.status_field else STATUSES
        self.status_attributes = [name.partition(".")[0] for name in self._status_fields]

    def named_ids(self, kind: Kind) -> list[Any] | None:
        """The tasks that the call's arguments name, or None if they name none."""
        for_ids = (self._rule.id_arg, *IDS, self._id_parameter())
        for name in filter(None, (*for_ids[:-1], *NOUNS, for_ids[-1])):
            for given in map(self._arguments.get, (name, f"{name}s")):
                items = given if isinstance(given, list | tuple | set) else [given]
                items = [given] if self.id_of(given) is not None else items
                if kind == "create" and name not in for_ids and any(map(is_id, items)):
                    continue  # In `add_todo(todo)`, that is the task's text.
                if None not in (ids := [self.id_of(item) for item in items]):
                    return ids
        return None

    def first_arguments_id(self) -> Any:
        """Of the first that the getter doesn't share, if it is named like an id or is a task."""
        shared = parameters(self.getter) if self.getter else ()
        name = next((name for name in self._arguments if name not in shared), "")
        value = self._arguments.get(name)
        is_a_task = field(value, self._status_fields) is not None
        return self.id_of(value) if is_a_task or name in (*self._id_fields, "pk") else None

    def reached(self) -> Iterator[Any]:
        """What may be the store's connection: in the arguments, or named by the getter's code."""
        for value in filterfalse(is_id, self._arguments.values()):
            yield value
            with suppress(AttributeError, TypeError):
                yield from [*object.__getattribute__(value, "__dict__").values()]
        for place in self._locks.places(self._store, self.getter or self.lister):
            yield place.value(self._store)

    def id_of(self, value: object) -> Any:
        return value if value is None or is_id(value) else field(value, self._id_fields)

    def was_passed(self, record: object) -> bool:
        return not is_id(record) and any(value is record for value in self._arguments.values())

    async def get(self, task_id: object) -> Any:
        if not self.getter:
            return next((r for k, r in await self.all() if str(k) == str(task_id)), None)
        values = {**self._arguments, self._id_parameter(): task_id}
        return await self._call(self.getter, values, task_id) if parameters(self.getter) else None

    async def all(self) -> list[tuple[Any, Any]]:
        """Each task's id and record."""
        # Not every shared argument: `status` would filter the list.
        wanted = (n for n, p in parameters(self.lister).items() if p.default is p.empty)
        shared = {n: self._arguments[n] for n in (*wanted, "board") if n in self._arguments}
        found = await self._call(self.lister, shared)
        if hasattr(found, "__aiter__"):
            found = [record async for record in found]
        if isinstance(found, Mapping):
            if not all(isinstance(column, list) for column in found.values()):
                return list(found.items())
            found = [record for column in found.values() for record in column]
        return [
            (r, await self.get(r)) if is_id(r) and self.getter else (self.id_of(r), r)
            for r in list(found)
        ]

    def has_status(self, record: object) -> bool:
        return any(hasattr(type(record), name) for name in self.status_attributes)

    def task(self, task_id: object, record: Any) -> Task | None:
        rule = self._rule
        if record is None or any(each.is_deleted(task_id, record) for each in self.databases):
            return None
        if isinstance(record, str | Enum):
            return Task(task_id, str(label(record)), None, rule.board or "default", None)
        status = field(record, self._status_fields)
        if status is None:
            lack = (
                repr(rule.status_field)
                if rule.status_field
                else "status: name it with status_field"
            )
            raise Missing(f"a {type(record).__name__} has no {lack}")
        # A task that the store numbers may have a `uuid` too, by which the store doesn't know it.
        is_numbered = type(task_id) is int and not rule.id_field
        own_id = field(record, ("id", *IDS)) if is_numbered else self.id_of(record)
        return Task(
            task_id if own_id is None else own_id,
            str(label(status)),
            field(record, (rule.assignee_field,) if rule.assignee_field else ASSIGNEES),
            rule.board or label(field(record, BOARDS)) or "default",
            field(record, ("title",)),
        )

    def _id_parameter(self) -> str:
        return (
            _id_parameter(list(parameters(self.getter).values()), self._rule) if self.getter else ""
        )

    async def _call(self, function: Any, values: Mapping[str, Any], task_id: object = None) -> Any:
        calls = max(len(self.running_calls), 1)
        wanted = [p for name, p in parameters(function).items() if name in values]
        call = partial(
            function,
            *(values[p.name] for p in wanted if p.kind is p.POSITIONAL_ONLY),
            **{p.name: values[p.name] for p in wanted if p.kind is not p.POSITIONAL_ONLY},
        )
        return await self._locks.read(self._store, function, call, task_id, calls)
