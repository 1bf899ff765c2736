"""`Item`, the one type into which spans, events and metric points are all read."""

from collections.abc import Iterable
from typing import Self

import msgspec

# What an item is about.
HOOK = "hook"
STALL = "stall"
BACKLOG = "backlog"
"""A subscriber's wait for its turn on an event loop."""
QUERIES = "queries"
"""A subscriber's SQL queries from one line."""
RUN = "run"
MODEL = "model"
TOOL = "tool"
TOKENS = "tokens"
JOB = "job"
JOB_WAIT = "job_wait"
STAY = "stay"
"""A task's arrival in a status. Its time is how long the task stayed."""
DENIAL = "denial"
DROP = "drop"
OTHER = "other"

# Where it comes from.
SPAN = "span"
EVENT = "event"
METRIC = "metric"
ENDING = "ending"
"""A run or a call, read from the event that ends it."""
DERIVED = "derived"
"""Worked out from the other items of its trace."""

DENIED = ("deny", "block")
FAILED = ("error", "timeout")
UNFINISHED = "unfinished"

UNTIMED = -1
"""The time of an item that has none. For a stay, it means that the task is still there."""
ENDED_UNSEEN = -2
"""The time of a stay that is over, but whose end was not recorded."""


class Labels(msgspec.Struct, frozen=True, omit_defaults=True, gc=False, cache_hash=True):
    """What items are grouped by. All those with the same labels are one series."""

    kind: str
    origin: str
    name: str = ""
    """The name of the subscriber, agent, model, tool, job or status."""
    place: str = ""
    """A subscriber's file and line, a model's provider, or a status's board."""
    event: str = ""
    outcome: str = ""
    error: str = ""
    agent: str = ""
    role: str = ""
    """`RUN`, `MODEL` or `TOOL`, on the span or the ending of one."""
    is_foreign: bool = False
    """The span is another library's."""
    prompt_size: int = 0
    """The largest of `PROMPT_SIZES` that a request's input exceeded."""
    has_denials: bool = False
    """A run was denied, or something in it was."""

    denied_by: str = ""
    reason: str = ""
    tool: str = ""
    """The tool that was denied."""
    is_ignored: bool = False
    """The denial was not enforced, as in a dry run."""
    failed_open: bool = False

    is_slow: bool = False
    in_background: bool = False
    cause: str = ""
    slow_at: str = ""
    waited_on: str = ""
    query_at: str = ""
    behind: str = ""
    """The subscriber that this one waited for in the backlog."""

    left: str = ""
    """The status from which a task came."""


class Usage(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Tokens. Input includes those that were read from a cache or written to it."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @classmethod
    def total(cls, usages: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*map(msgspec.structs.astuple, usages), strict=True)))


class Item(msgspec.Struct, array_like=True, gc=False):
    """One span, event or metric point. Times are in nanoseconds.

    No two items have the same labels, `at` and `id`.
    """

    labels: Labels
    at: int
    id: str
    time: int = UNTIMED
    """The duration that we report: a hook's own time, a tool's without its guards, and so on."""
    length: int = 0
    """The full duration of its span."""
    trace: str = ""
    parent: str = ""
    """The span above it, or the one that an event is on."""
    key: str = ""
    """An id that it is looked up by: a run's, a task's, a job's or a stalled call's."""
    run: str = ""
    call: str = ""
    """The id of a model or tool call, of the run above a run, or of a point's stream."""
    tokens: int = 0
    data: str = ""
    """As JSON: a model call's `Usage`, a subscriber's `Queries`, a `Histogram` or `RunTotals`."""
    line: int = 0
    """The index's number for the line that it was read from."""

    @property
    def counts_at(self) -> int:
        """Its time in a window. A subscriber's span counts when it ends, as its metric does."""
        is_a_call = self.labels.kind == HOOK and self.labels.origin == SPAN
        return self.at + self.length if is_a_call else self.at

    @property
    def end(self) -> int:
        return self.at + self.length

    @property
    def span(self) -> str:
        """The span to show for it."""
        return self.id if self.labels.origin == SPAN else self.parent


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def nanoseconds(milliseconds: str | None) -> int:
    try:
        found = round(float(milliseconds or "nan") * 1e6)
    except (ValueError, OverflowError):
        return UNTIMED
    return found if 0 <= found < 2**60 else UNTIMED
