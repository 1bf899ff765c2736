"""What subscribers receive."""

import os
import time
from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from dataclasses import MISSING, dataclass, field, fields
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

T = TypeVar("T")


def content(default: Any) -> Any:
    """A field for a prompt, an argument or a result. It is kept out of `repr`, which logs quote."""
    if isinstance(default, dict | list):
        return field(default_factory=type(default), repr=False)
    return field(default=default, repr=False)


def large_content(default: Any) -> Any:
    """Like `content`, for a field that the emitter may give as an `Unread`."""
    # With a factory the class has no attribute of that name, so `__getattr__` gets its turn.
    return field(default_factory=partial(copy, default), repr=False)


class Unread:
    """A value that is costly to make, and so is made by `read` only if somebody wants it.

    Each call of `read` returns a copy of its own.
    """

    def __init__(self, read: Callable[[], Any]) -> None:
        self.read = read

    def __reduce__(self) -> tuple[Any, ...]:
        return Unread, (partial(deepcopy, self.read()),)


def value_of(value: Any) -> Any:
    return value.read() if type(value) is Unread else value


def set_aside_unread(payload: "HookInput") -> None:
    """Take a payload's `Unread` values out of its fields, until each field is first read."""
    state = vars(payload)
    names = [name for name, value in state.items() if type(value) is Unread]
    if names:
        state["_unread"] = {name: state.pop(name) for name in names}


@dataclass
class HookInput:
    """The payload that a subscriber gets. Every other payload class extends it."""

    session_id: str = ""
    """The conversation that the event belongs to, if any."""
    cwd: str = field(default_factory=os.getcwd)
    """The working directory."""
    event_name: str = ""
    """The event, under the name by which it is exported."""
    timestamp: str = field(default_factory=lambda: str(time.time()))
    """When it was fired, in seconds since 1970, as text."""
    agent_name: str | None = None
    """The agent that the event belongs to, if any."""
    extra: dict[str, Any] = content({})
    """The emitter's keys that match no field. They can be read as attributes too."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fields and the contents of `extra` in one flat dict."""
        payload_class: type = type(self)
        named = {name: getattr(self, name, None) for name in field_names(payload_class).values()}
        return {**self.extra, **named}

    if not TYPE_CHECKING:  # So that a type checker still catches a misspelt field.

        def __getattr__(self, name):
            # `build` skips __init__: a default that costs something is made when it is first read.
            state = vars(self)
            declared = self.__dataclass_fields__.get(name)
            if name == "timestamp" and "_at" in state:
                return str(state["_at"] / 1e9)
            if name in state.get("_unread", ()):
                return state.setdefault(name, state["_unread"][name].read())
            if declared is not None and declared.default_factory is not MISSING:
                return state.setdefault(name, declared.default_factory())
            if name in state.get("extra", ()):
                return state["extra"][name]
            raise AttributeError(f"{type(self).__name__} has no field or extra named {name!r}")

        def __setattr__(self, name, value):
            state = vars(self)
            if name not in self.__dataclass_fields__ and name in state.get("extra", ()):
                state["extra"][name] = value
            else:
                object.__setattr__(self, name, value)


@dataclass
class KanbanHookInput(HookInput):
    """The payload of every `kanban_task_*` event."""

    task_id: str = ""
    """The task's id."""
    board: str = "default"
    """The board's name."""
    status: str = ""
    """The task's status after the change. For a deleted task, its last status."""
    assignee: str | None = None
    """Who has the task, if anyone."""
    from_status: str | None = None
    """The status that it left, if any."""
    to_status: str | None = None
    """The status that it entered, if any."""


@dataclass
class JobInput(HookInput):
    """The payload of `job_submitted` and `job_started`."""

    job_id: str = ""
    """The job's id."""
    status: str = ""
    """`pending` when it is submitted, and `running` when it starts."""
    job_name: str = ""
    """What kind of job it is: usually the name of its function."""
    wait_ms: float | None = None
    """How long it waited before it started, if that is known."""


class _InExtra:
    """Text that only some emitters give. It stays in `extra`, and reads as "" when absent."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, payload: HookInput | None, owner: object = None) -> Any:
        return self if payload is None else payload.extra.get(self._name, "")


@dataclass
class JobCompletedInput(JobInput):
    """The payload of `job_completed`.

    Its `status` is `completed`, `failed`, `cancelled`, `lost` or `unknown`.
    For a PraisonAI job, `deliver`, `platform`, `chat_id` and `thread_id` say where the result goes.
    """

    result: Any = content(None)
    """What the job returned."""
    error: str | None = content(None)
    """The error's message."""
    error_type: str | None = None
    """The name of the error's class."""
    duration_ms: float | None = None
    """How long this attempt ran."""

    # Where PraisonAI sends the result.
    deliver = _InExtra()
    platform = _InExtra()
    chat_id = _InExtra()
    thread_id = _InExtra()


class Alias(Generic[T]):
    """Another style's name for a field. Declare it with `alias`."""

    def __init__(self, field_name: str) -> None:
        self.field_name = field_name

    def __get__(self, payload: object, owner: object = None) -> T:
        return self if payload is None else getattr(payload, self.field_name)  # type: ignore[return-value]

    def __set__(self, payload: object, value: T) -> None:
        if value is not self:  # __init__ passes the alias itself when the argument is left out.
            setattr(payload, self.field_name, value)


def alias(field_name: str) -> Any:
    return field(default=Alias(field_name), repr=False, compare=False, kw_only=True)


@cache
def field_names(payload_class: type) -> dict[str, str]:
    """Each key that is set on a payload, not put in its `extra`, and the field that it sets."""
    return {
        f.name: f.default.field_name if isinstance(f.default, Alias) else f.name
        for f in fields(payload_class)
        if f.name != "extra"
    }


@cache
def _aliases(payload_class: type) -> frozenset[str]:
    return frozenset(key for key, name in field_names(payload_class).items() if key != name)


def canonical(payload_class: type, data: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `data`, with each alias under its field's name."""
    if _aliases(payload_class).isdisjoint(data):
        return dict(data)
    names = field_names(payload_class)
    return {names.get(key, key): value for key, value in data.items()}


def update(payload: object, data: Mapping[str, Any]) -> None:
    """Set fields from `data`. `payload` may be a user's own event object, which has no `extra`."""
    payload_class: type = type(payload)
    for key, value in data.items():
        if not isinstance(payload, HookInput) or key in field_names(payload_class):
            setattr(payload, key, value)
        elif key == "extra" and isinstance(value, Mapping):
            payload.extra.update(value)
        else:
            payload.extra[key] = value


class Shape:
    """How to build one event's payload. It is worked out once, and then used for each firing."""

    def __init__(self, event: str, payload_class: type[HookInput], of_agents: bool) -> None:
        self.event = event
        self.payload_class = payload_class
        self.of_agents = of_agents
        self.can_cancel = event == "before_tool"
        self._post_init = getattr(payload_class, "__post_init__", None)
        hashable: type = payload_class
        self.aliases = _aliases(hashable)
        self._plain = _plain_fields(hashable)

    def build(self, data: Mapping[str, Any], at: int) -> HookInput:
        payload = _new(self.payload_class)
        state = payload.__dict__
        if self._plain.issuperset(data):
            state |= data
        else:
            update(payload, data)
        state["_at"] = at
        state["event_name"] = self.event
        if self._post_init is not None:
            self._post_init(payload)
        return payload


_new = object.__new__


@cache
def _plain_fields(payload_class: type) -> frozenset[str]:
    """The fields that are kept in the instance's dict: not aliases, slots or properties."""
    members = ((name, getattr(payload_class, name, None)) for name in field_names(payload_class))
    return frozenset(name for name, member in members if not hasattr(member, "__set__"))


def fields_of(payload: Any) -> dict[str, Any]:
    """What the emitter and the hooks put in a payload, without what every payload has."""
    state = getattr(payload, "__dict__", None)
    if state is None:
        state = {name: getattr(payload, name, None) for name in getattr(payload, "__slots__", ())}
    extra = state.get("extra")
    found = {**extra} if isinstance(extra, dict) else {}
    found |= state.get("_unread", ())
    for name, value in state.items():
        if name not in _IN_EVERY_PAYLOAD and not name.startswith("_"):
            found[name] = value
    return found


_IN_EVERY_PAYLOAD = frozenset({"cwd", "event_name", "timestamp", "extra"})
