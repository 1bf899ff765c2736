"""Event names, their spellings, and the payload class of each."""

import functools
import re
from enum import EnumType, StrEnum, auto
from functools import lru_cache

from otelhooks.core import payloads
from otelhooks.core.payloads import HookInput


class _Spellable(EnumType):
    """Makes `"KANBAN_TASK_MOVED" in HookEvent` true for every spelling of an event."""

    def __contains__(cls, event: object) -> bool:
        return resolve_hook_event(event) is not None


class HookEvent(StrEnum, metaclass=_Spellable):
    """The built-in events. Wherever a member is taken, its name or its value will do too.

    A member is a string. Its value is its name in lower case, except for those with a dotted value.
    """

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
    INTERACTION = auto()
    TASK_COMPLETE = auto()

    AGENT_REGISTERED = auto()
    AGENT_CHECKED_IN = auto()
    AGENT_TASKED = auto()
    AGENT_TASK_COMPLETED = auto()
    AGENT_DEREGISTERED = auto()

    AGENT_STEP_INTRO = "agent.step_intro"
    AGENT_STEP_ITERATION = "agent.step_iteration"
    AGENT_STEP_LEAVE = "agent.step_leave"

    # What the methods of an observer hear.
    AGENT_BATCH_END = "agent.batch_end"
    AGENT_BATCH_START = "agent.batch_start"
    AGENT_CACHE_HIT = "agent.cache_hit"
    AGENT_ENTITY_EXTRACTION = "agent.entity_extraction"
    AGENT_ITERATION_END = "agent.iteration_end"
    AGENT_ITERATION_START = "agent.iteration_start"
    AGENT_KG_EXTRACTION = "agent.kg_extraction"
    AGENT_LLM_RETRY = "agent.llm_retry"
    AGENT_MEMORY_SUMMARIZE = "agent.memory_summarize"
    AGENT_MEMORY_TRIM = "agent.memory_trim"
    AGENT_POLICY_DECISION = "agent.policy_decision"
    AGENT_PROVIDER_FALLBACK = "agent.provider_fallback"
    AGENT_SESSION_LOAD = "agent.session_load"
    AGENT_SESSION_SAVE = "agent.session_save"
    AGENT_STRUCTURED_VALIDATE = "agent.structured_validate"
    AGENT_TOOL_CHUNK = "agent.tool_chunk"
    AGENT_TOOL_ERROR = "agent.tool_error"
    AGENT_USAGE = "agent.usage"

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

    @classmethod
    def _missing_(cls, value: object) -> "HookEvent | None":
        """Makes `HookEvent("before_message")` work for every spelling of an event."""
        return resolve_hook_event(value)


_SYNONYMS = {
    HookEvent.BEFORE_TOOL: ("agent.tool_call", "agent.tool_start", "on_tool_start"),
    HookEvent.AFTER_TOOL: ("agent.tool_return", "agent.tool_end", "on_tool_end"),
    HookEvent.BEFORE_LLM: ("agent.llm_start", "before_completion"),
    HookEvent.AFTER_LLM: ("agent.llm_end", "completion"),
    HookEvent.BEFORE_AGENT: ("agent.run_start",),
    HookEvent.AFTER_AGENT: ("agent.run_end",),
    HookEvent.ON_ERROR: ("agent.error",),
}

_BUILT_IN: dict[str, HookEvent] = {
    spelling: member
    for name, member in HookEvent.__members__.items()
    for lower in (name.lower(), member.value, *_SYNONYMS.get(member, ()))
    for spelling in (lower, lower.upper())
}

NAMES: dict[str, str] = {spelling: member.value for spelling, member in _BUILT_IN.items()}
"""Every spelling of every built-in or declared event, and the name that it is exported under."""

PAYLOAD_CLASSES: dict[str, type[HookInput]] = {
    **{e: payloads.KanbanHookInput for e in HookEvent if e.startswith("kanban_task_")},
    HookEvent.JOB_SUBMITTED: payloads.JobInput,
    HookEvent.JOB_STARTED: payloads.JobInput,
    HookEvent.JOB_COMPLETED: payloads.JobCompletedInput,
}

SHAPES: dict[str, payloads.Shape] = {}
"""The cache of `shape_of`, by event name. Hot paths read it directly."""

_MAX_SHAPES = 4096
_AGENT_EVENTS = frozenset({*_SYNONYMS, HookEvent.INTERACTION, HookEvent.TASK_COMPLETE})
_VALID_NAME = re.compile(r"[^\s*]{1,200}")


def resolve_hook_event(event: object) -> HookEvent | None:
    """Return the `HookEvent` that has this name, value or synonym, or else `None`."""
    return _BUILT_IN.get(event) if isinstance(event, str) else None


def declare_event(name: str, payload_class: type[HookInput] | None = None) -> str:
    """Make an event of your own known. A name with a dot in it works without this.

    Args:
        name: From 1 to 200 characters, with no space and no `*`.
        payload_class: A dataclass that extends `HookInput`. Subscribers get an instance of it.

    Returns:
        The event's name.

    Raises:
        ValueError: The name is not valid, or is that of a built-in event.
        TypeError: `payload_class` does not extend `HookInput`.
    """
    if not _VALID_NAME.fullmatch(name):
        raise ValueError(f"An event name has 1 to 200 characters and no space or '*': {name!r}")
    if name in _BUILT_IN:
        raise ValueError(f"{name!r} is a built-in event")
    if payload_class is not None:
        if not (isinstance(payload_class, type) and issubclass(payload_class, HookInput)):
            raise TypeError(f"payload_class must extend HookInput, and {payload_class!r} does not")
        PAYLOAD_CLASSES[name] = payload_class
        SHAPES.pop(name, None)
    name = NAMES.setdefault(name, str(name))
    NAMES.setdefault(name.upper(), name)
    return name


def shape_of(name: str) -> payloads.Shape:
    if len(SHAPES) >= _MAX_SHAPES:
        SHAPES.clear()
    shape = SHAPES[name] = payloads.Shape(name, payload_class(name), is_agent_event(name))
    return shape


def is_agent_event(name: str) -> bool:
    """Whether the event belongs to a run, and so has the run's ids."""
    return name in _AGENT_EVENTS or name.startswith("agent.")


def payload_class(name: str) -> type[HookInput]:
    if name not in PAYLOAD_CLASSES and is_agent_event(name):
        default = load_agent_payloads()
        return PAYLOAD_CLASSES.get(name, default)
    return PAYLOAD_CLASSES.get(name, HookInput)


@functools.cache
def load_agent_payloads() -> type[HookInput]:
    """Add the classes of agents' events, and return the one for those that have none of their own.

    They are imported late, since making their dataclasses would slow every `import otelhooks`.
    """
    from otelhooks.core.agent_payloads import CLASSES, RunInput

    PAYLOAD_CLASSES.update(CLASSES)
    return RunInput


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
        raise TypeError(unknown(event))
    name = lookup(event)
    if name is None:
        raise ValueError(unknown(event))
    return name


def require_or_pattern(event: object) -> str:
    return event if isinstance(event, str) and "*" in event else require(event)


def unknown(event: object) -> str:
    if not isinstance(event, str):
        given = f"the class {event.__name__}" if isinstance(event, type) else type(event).__name__
        return f"An event is a string or a HookEvent, not {given}"
    near = _nearest(event[:200], 0.6, len(NAMES))
    hint = f"; did you mean {near!r}?" if near else "."
    return (
        f"Unknown event {event[:200]!r}{hint} "
        "Your own events need a dot ('deploy.finished') or declare_event()."
    )


def near_miss(name: str) -> str | None:
    """The known event of which `name` may be a misspelling."""
    return None if name in NAMES else _nearest(name, 0.9, len(NAMES))


@lru_cache(maxsize=1024)
def _nearest(event: str, cutoff: float, _names_known: int) -> str | None:
    """The known event most like `event`. `_names_known` is only there to expire the cache."""
    from difflib import get_close_matches

    known = [spelling for spelling in NAMES if not spelling.isupper()]
    return next(iter(get_close_matches(event.lower(), known, n=1, cutoff=cutoff)), None)
