"""Finds the run, trace, task or job that an id belongs to."""

from typing import Literal, NamedTuple

from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.reading import events, items
from otelhooks.report.reading.items import Labels

MIN_PREFIX = 4


class IdMatch(NamedTuple):
    what: Literal["run", "trace", "task", "job"]
    id: str


def find(snapshot: Snapshot, text: str, limit: int) -> list[IdMatch]:
    """The runs, traces, tasks and jobs with this id.

    If there are none, those that begin with it.
    """
    found = _with_id(snapshot, text) or _with_id(snapshot, text.lower())
    if found or len(text) < MIN_PREFIX:
        return found
    ids = [*snapshot.ids_from(text, "key", limit), *snapshot.ids_from(text.lower(), "trace", limit)]
    return [each for whole in ids for each in _with_id(snapshot, whole)][:limit]


def _with_id(snapshot: Snapshot, id: str) -> list[IdMatch]:
    found = {IdMatch(what, id) for item in snapshot.with_key(id) if (what := owner_of(item.labels))}
    if id and snapshot.ids_from(id, "trace", 1) == [id]:
        found.add(IdMatch("trace", id))
    return sorted(found)


def owner_of(labels: Labels) -> Literal["run", "task", "job"] | None:
    """Whether the `key` of an item with these labels is the id of a run, a task or a job."""
    if labels.kind == items.RUN:
        return "run"
    if labels.kind == items.STAY:
        return "task"
    return "job" if labels.origin == items.EVENT and labels.event in events.JOB_EVENTS else None
