"""Event names, their spellings, and the payload class of each."""

import re
from enum import StrEnum, auto

from otelhooks.core import payloads
from otelhooks.core.faults import warn_once
from otelhooks.core.payloads import HookInput


class HookEvent(StrEnum):
    """The built-in events. A member, its value and its name are three spellings of one event."""

    KANBAN_TASK_CREATED = auto()
    KANBAN_TASK_MOVED = auto()
    KANBAN_TASK_CLAIMED = auto()
    KANBAN_TASK_DONE = auto()
    KANBAN_TASK_BLOCKED = auto()
    KANBAN_TASK_FAILED = auto()
    KANBAN_TASK_DELETED = auto()

    JOB_SUBMITTED = auto()
    JOB_STARTED = auto()
    JOB_COMPLETED = auto()

    BEFORE_AGENT = auto()
    AFTER_AGENT = auto()
    BEFORE_LLM = auto()
    AFTER_LLM = auto()
    BEFORE_TOOL = auto()
    AFTER_TOOL = auto()
    ON_ERROR = auto()

    # The rest of PraisonAI's.
    AFTER_COMPACTION = auto()
    BEFORE_COMPACTION = auto()
    BEFORE_TOOL_DEFINITIONS = auto()
    CLI_BACKEND_EXECUTE = auto()
    GATEWAY_START = auto()
    GATEWAY_STOP = auto()
    MEMBER_JOINED = auto()
    MEMBER_LEFT = auto()
    MESSAGE_DELETED = auto()
    MESSAGE_EDITED = auto()
    MESSAGE_RECEIVED = auto()
    MESSAGE_SENDING = auto()
    MESSAGE_SENT = auto()
    MESSAGE_UNDELIVERED = auto()
    MODEL_FALLBACK = auto()
    ON_AUTH = auto()
    ON_CONFIG = auto()
    ON_INIT = auto()
    ON_PERMISSION_ASK = auto()
    ON_RETRY = auto()
    ON_SHUTDOWN = auto()
    PROMPT_PREFIX_INVALIDATED = auto()
    REACTION_RECEIVED = auto()
    SCHEDULE_ADD = auto()
    SCHEDULE_REMOVE = auto()
    SCHEDULE_TRIGGER = auto()
    SESSION_END = auto()
    SESSION_PERSIST_FAILED = auto()
    SESSION_START = auto()
    SUBAGENT_STOP = auto()
    THREAD_CREATED = auto()
    BEFORE_MESSAGE = MESSAGE_RECEIVED
    AFTER_MESSAGE = MESSAGE_SENDING
    TOOL_RESULT_PERSIST = AFTER_TOOL


_BUILT_IN: dict[str, HookEvent] = {
    spelling: member
    for name, member in HookEvent.__members__.items()
    for spelling in (name, name.lower(), member.value)
}

NAMES: dict[str, str] = {spelling: member.value for spelling, member in _BUILT_IN.items()}
"""Every spelling of every built-in or declared event, and the name that it is exported under."""

PAYLOAD_CLASSES: dict[str, type[HookInput]] = {
    **{e: payloads.KanbanHookInput for e in HookEvent if e.startswith("kanban_task_")},
    HookEvent.JOB_SUBMITTED: payloads.JobInput,
    HookEvent.JOB_STARTED: payloads.JobInput,
    HookEvent.JOB_COMPLETED: payloads.JobCompletedInput,
}

_VALID_NAME = re.compile(r"[^\s*]{1,200}")


def resolve_hook_event(event: object) -> HookEvent | None:
    """The member that `event` spells, or None."""
    return _BUILT_IN.get(event) if isinstance(event, str) else None


def declare_event(name: str, payload_class: type[HookInput] | None = None) -> str:
    """Make `name` a known event, and return it. Its subscribers get a `payload_class`."""
    if not _VALID_NAME.fullmatch(name):
        raise ValueError(f"An event name has 1 to 200 characters and no space or '*': {name!r}")
    if name in _BUILT_IN:
        raise ValueError(f"{name!r} is a built-in event")
    if payload_class is not None:
        if not (isinstance(payload_class, type) and issubclass(payload_class, HookInput)):
            raise TypeError(f"payload_class must extend HookInput, and {payload_class!r} does not")
        PAYLOAD_CLASSES[name] = payload_class
    name = NAMES.setdefault(name, str(name))
    NAMES.setdefault(name.upper(), name)
    return name


def lookup(event: object) -> str | None:
    """The exported name of `event`, or None if it is neither known nor dotted."""
    if not isinstance(event, str):
        return None
    if name := NAMES.get(event):
        return name
    return str.__str__(event) if "." in event and _VALID_NAME.fullmatch(event) else None


def require(event: object) -> str:
    """Like `lookup`, for callers to whom a typo would mean a guard that never runs."""
    if not isinstance(event, str):
        raise TypeError(f"An event is a string or a HookEvent, not {type(event).__name__}")
    name = lookup(event)
    if name is None:
        raise ValueError(unknown(event))
    return name


def unknown(event: object) -> str:
    if not isinstance(event, str):
        return f"An event is a string or a HookEvent, not {type(event).__name__}"
    near = _nearest(event, cutoff=0.6)
    hint = f"; did you mean {near!r}?" if near else "."
    return (
        f"Unknown event {event[:200]!r}{hint} "
        "Your own events need a dot ('deploy.finished') or declare_event()."
    )


def warn_if_near_miss(name: str) -> None:
    """Any dotted name is a valid event, so a typo in a known one can only be pointed out."""
    if name not in NAMES and (near := _nearest(name, cutoff=0.9)):
        warn_once(
            ("near", name), "otelhooks: %r is not a known event; did you mean %r?", name, near
        )


def _nearest(event: str, cutoff: float) -> str | None:
    from difflib import get_close_matches

    known = [spelling for spelling in NAMES if not spelling.isupper()]
    return next(iter(get_close_matches(event[:200].lower(), known, n=1, cutoff=cutoff)), None)
