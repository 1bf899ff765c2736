"""How long tasks stay in each status, which of them are stuck, and each one's history."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from otelhooks.report.index import time_in_status
from otelhooks.report.index.selection import Selection, Window
from otelhooks.report.index.snapshot import Snapshot, cached_per_snapshot
from otelhooks.report.reading import events, items
from otelhooks.report.reading.items import Item
from otelhooks.report.views.distributions import Spread, spread_of
from otelhooks.rules import CANCELLED, DONE, FAILED

MIN_STUCK = 1.0
"""A task is stuck after three times the status's p95, but never before this many seconds."""

_ENDINGS = {*DONE, *FAILED, *CANCELLED, "archived"}


@dataclass
class StatusSummary:
    """One status of one board, with the tasks that arrived in it."""

    board: str
    name: str
    arrivals: Selection
    spread: Spread
    """The lengths of the stays that began in the window, and have ended."""
    ever: Selection
    """All arrivals since the start of the recording. Those with no time are still there."""
    long_ago: Selection
    """The arrivals that are old enough for a task that is still there to count as stuck."""
    is_ending: bool

    @property
    def now_there(self) -> int:
        return self.ever.untimed

    @property
    def now_stuck(self) -> int:
        return 0 if self.is_ending else self.long_ago.untimed


@dataclass
class WaitingTask:
    """A task in a status that is not an ending, at the end of the recording."""

    arrival: Item
    seconds: float
    status: StatusSummary
    is_stuck: bool


@cached_per_snapshot
def statuses(snapshot: Snapshot) -> list[StatusSummary]:
    whole = snapshot.during(Window(until=snapshot.window.until))
    done = whole.all().where(event=events.DONE, origin=items.EVENT).by("place", "name")
    rows = []
    for board, on_board in whole.of_kind(items.STAY).by("place").items():
        # A deleted task's status has no name.
        ever = {name: of for name, of in on_board.by("name").items() if name}
        usual = {name: spread_of(of, items.STAY) for name, of in ever.items()}
        endings = {name for name in ever if name.lower() in _ENDINGS or (board, name) in done}
        # If no status is a known ending, assume the fullest one that no task has ever left.
        never_left = [name for name in ever if not usual[name].count]
        endings = endings or set(sorted(never_left, key=lambda name: ever[name].untimed)[-1:])
        longest_p95 = max((spread.p95 for spread in usual.values()), default=0)
        for name in ever:
            p95 = usual[name].p95 or longest_p95
            early = Window(until=max(now(snapshot) - int(max(3 * p95, MIN_STUCK) * 1e9), 0))
            arrivals, long_ago = (
                during.of_kind(items.STAY).where(place=board, name=name)
                for during in (snapshot, whole.during(early))
            )
            spread = usual[name] if whole is snapshot else spread_of(arrivals, items.STAY)
            rows.append(
                StatusSummary(board, name, arrivals, spread, ever[name], long_ago, name in endings)
            )
    return sorted(rows, key=lambda row: (-row.spread.total, row.board, row.name))


def waiting(snapshot: Snapshot, of: list[StatusSummary], limit: int) -> list[WaitingTask]:
    """The waiting tasks: stuck ones first, and then by how long they have waited."""
    rows = [
        _waiting(snapshot, arrival, status)
        for status in of
        if status.now_there and not status.is_ending
        for arrival in status.ever.first("still there", limit)
    ]
    return sorted(rows, key=lambda row: (not row.is_stuck, -row.seconds))[:limit]


def histories(snapshot: Snapshot, task: str) -> list[list[Item]]:
    """The histories of this task id, newest first. Each board and each creation starts one."""
    arrivals = [item for item in snapshot.with_key(task) if item.labels.kind == items.STAY]
    found: list[list[Item]] = []
    for arrival in sorted(arrivals, key=lambda item: time_in_status.sort_key(item.labels, item.at)):
        is_same_board = found and found[-1][0].labels.place == arrival.labels.place
        if not is_same_board or arrival.labels.event == events.CREATED:
            found.append([])
        found[-1].append(arrival)
    return sorted(found, key=lambda history: -history[-1].at)


def of_task(snapshot: Snapshot, last: Item) -> WaitingTask | None:
    """How long a task has waited since its `last` arrival, or None if the task has ended."""
    for status in statuses(snapshot):
        if (status.board, status.name) == (last.labels.place, last.labels.name):
            return None if status.is_ending else _waiting(snapshot, last, status)
    return None


def causes(snapshot: Snapshot, history: list[Item]) -> list[Item | None]:
    """For each move, the last denial or failed call in its trace since the move before."""

    @cache
    def troubles(trace: str) -> list[Item]:
        return sorted(filter(_went_wrong, snapshot.in_trace(trace)), key=lambda item: -item.end)

    return [
        None,
        *(
            next((item for item in troubles(move.trace) if before.at < item.end <= move.at), None)
            for before, move in pairwise(history)
        ),
    ]


def _went_wrong(item: Item) -> bool:
    labels = item.labels
    has_failed = labels.kind in (items.TOOL, items.MODEL) and labels.outcome in items.FAILED
    return has_failed or bool(labels.denied_by and not labels.is_ignored)


def _waiting(snapshot: Snapshot, arrival: Item, status: StatusSummary) -> WaitingTask:
    is_stuck = arrival.at < status.long_ago.window.until
    return WaitingTask(arrival, (now(snapshot) - arrival.at) / 1e9, status, is_stuck)


def now(snapshot: Snapshot) -> int:
    """The end of the recording or of the window, whichever is earlier."""
    return min(snapshot.end, snapshot.window.until)
