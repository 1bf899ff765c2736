"""What subscribers receive."""

import os
import time
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, Any


@dataclass
class HookInput:
    """The fields of every event. Keys that match no field are in `extra`."""

    session_id: str = ""
    cwd: str = field(default_factory=os.getcwd)
    event_name: str = ""
    timestamp: str = field(default_factory=lambda: str(time.time()))
    agent_name: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Every field and every extra, in one flat dict."""
        named = {f.name: getattr(self, f.name, None) for f in fields(self) if f.name != "extra"}
        return {**self.extra, **named}

    if not TYPE_CHECKING:  # So that a type checker still catches a misspelt field.

        def __getattr__(self, name):
            # `build` skips __init__: a default that costs something is made when it is first read.
            state = vars(self)
            declared = self.__dataclass_fields__.get(name)
            if name == "timestamp" and "_at" in state:
                return str(state["_at"] / 1e9)
            if declared is not None and declared.default_factory is not MISSING:
                return state.setdefault(name, declared.default_factory())
            if name in state.get("extra", ()):
                return state["extra"][name]
            raise AttributeError(f"{type(self).__name__} has no field or extra named {name!r}")


@dataclass
class KanbanHookInput(HookInput):
    """The payload of every `kanban_task_*` event."""

    task_id: str = ""
    board: str = "default"
    status: str = ""
    assignee: str | None = None
    from_status: str | None = None
    to_status: str | None = None


@dataclass
class JobInput(HookInput):
    """The payload of `job_submitted` and `job_started`."""

    job_id: str = ""
    status: str = ""
    job_name: str = ""
    wait_ms: float | None = None


@dataclass
class JobCompletedInput(JobInput):
    """`status` is completed, failed, cancelled or lost."""

    result: Any = None
    error: str | None = None
    error_type: str | None = None
    duration_ms: float | None = None


@cache
def settable(payload_class: type) -> frozenset[str]:
    """The keys that are set on a payload, not put in its `extra`: fields and their aliases."""
    aliases = (
        name
        for name in dir(payload_class)
        if isinstance(member := getattr(payload_class, name, None), property) and member.fset
    )
    return frozenset({*(f.name for f in fields(payload_class)), *aliases} - {"extra"})


def update(payload: HookInput, data: Mapping[str, Any]) -> None:
    payload_class: type = type(payload)
    names = settable(payload_class)
    for key, value in data.items():
        if key in names:
            setattr(payload, key, value)
        elif key == "extra" and isinstance(value, Mapping):
            payload.extra.update(value)
        else:
            payload.extra[key] = value


def build(
    payload_class: type[HookInput], event: str, data: Mapping[str, Any], at: int
) -> HookInput:
    payload = object.__new__(payload_class)
    vars(payload)["_at"] = at
    update(payload, data)
    payload.event_name = event
    if post_init := getattr(payload_class, "__post_init__", None):
        post_init(payload)
    return payload


def given(payload: object) -> dict[str, Any]:
    """What the emitter and the hooks put in a payload, without defaults and without the ambient."""
    state = getattr(payload, "__dict__", {})
    extra = state.get("extra")
    named = {k: v for k, v in state.items() if k not in _AMBIENT and not k.startswith("_")}
    return {**extra, **named} if isinstance(extra, dict) else named


_AMBIENT = frozenset({"cwd", "event_name", "timestamp", "extra"})
