"""The recording as a whole: its programs, its events, and what it lost."""

from dataclasses import dataclass, field

from otelhooks.report.index.selection import Selection, Window
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.reading import items

EVENT = "event"
"""The `kind` in a link to all events. Items have no such kind: events are of several."""


@dataclass
class Program:
    """One run of a program: the processes of one service whose lives overlap."""

    name: str
    start: int
    end: int
    processes: set[str] = field(default_factory=set)


def programs(snapshot: Snapshot) -> list[Program]:
    lives: dict[tuple[str, str], Program] = {}
    for seen in snapshot.processes:
        if seen.service or seen.id.strip():  # The totals of dropped parts belong to no process.
            new = Program(seen.service, seen.first, seen.last, {seen.id})
            life = lives.setdefault((seen.service, seen.id), new)
            life.end = max(life.end, seen.last)
    found: list[Program] = []
    latest: dict[str, Program] = {}
    for life in lives.values():
        if (program := latest.get(life.name)) and life.start <= program.end:
            program.end = max(program.end, life.end)
            program.processes |= life.processes
        else:
            found.append(life)
            latest[life.name] = life
    since, until = snapshot.window
    return [program for program in found if program.start < until and program.end >= since]


def seconds(snapshot: Snapshot, by_metrics_too: bool) -> float:
    """The recording's length within the window, from its first span or event to its last."""
    by_metrics_too |= snapshot.details_from is not None
    seen = [p for p in snapshot.processes if by_metrics_too or not p.is_metric]
    start = max(min((process.first for process in seen), default=0), snapshot.window.since)
    end = min(max((process.last for process in seen), default=0), snapshot.window.until)
    return max(end - start, 0) / 1e9


def at_the_edges(snapshot: Snapshot) -> tuple[int, int]:
    """How many subscriber calls, and how many events, can't be placed in the window or outside it.

    A metric's point covers about a second. If an edge falls within it, neither side counts it.
    """
    since, until = snapshot.window
    windows = (Window(), Window(until=since), snapshot.window, Window(since=until))
    whole, *parts = (_counts(snapshot.during(window)) for window in windows)
    calls, events = (max(n - sum(placed), 0) for n, *placed in zip(whole, *parts, strict=True))
    return calls, events


def _counts(snapshot: Snapshot) -> tuple[int, int]:
    calls = snapshot.of_kind(items.HOOK).by("name", "place").values()
    return sum(of.count for of in calls), sum(of.count for of in events(snapshot).values())


def all_events(snapshot: Snapshot) -> Selection:
    counter = (items.OTHER, items.METRIC)
    return snapshot.all().matching(
        lambda it: it.origin == items.EVENT or (it.kind, it.origin) == counter, kind=EVENT
    )


def events(snapshot: Snapshot) -> dict[str, Selection]:
    """The events by name, the most frequent first."""
    return dict(
        sorted(all_events(snapshot).by("event").items(), key=lambda pair: (-pair[1].count, pair[0]))
    )


def drops(snapshot: Snapshot) -> list[tuple[str, str, int]]:
    """What was dropped, as (item, reason, count), the largest count first."""
    found = snapshot.of_kind(items.DROP).by("name", "reason").items()
    rows = [(item, reason, points.count) for (item, reason), points in found]
    return sorted(rows, key=lambda row: -row[2])


def spans(snapshot: Snapshot) -> Selection:
    return snapshot.all().where(origin=items.SPAN)


def has_anything(snapshot: Snapshot) -> bool:
    """Whether the recording has an event, a subscriber, a run or a call."""
    return not snapshot.all().matching(lambda it: it.event or it.role).is_empty
