"""Each subscriber's calls: how long, how they ended, and why the slow ones were slow."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from otelhooks.report.index.selection import Selection, Window
from otelhooks.report.index.snapshot import Snapshot, cached_per_snapshot
from otelhooks.report.index.store import END_OF_TIME
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item
from otelhooks.report.reading.spans import queries_of
from otelhooks.report.views.denials import denials
from otelhooks.report.views.details import RecordedFrame, of_spans
from otelhooks.report.views.distributions import Spread, spread_of
from otelhooks.telemetry import names
from otelhooks.telemetry.slow_calls import explanation
from otelhooks.telemetry.slow_calls.explanation import Details, Queries
from otelhooks.telemetry.slow_calls.places import Places

_MAX_STALLS = 10_000


@dataclass
class SubscriberSummary:
    """One subscriber, with its calls in the window."""

    name: str
    location: str
    calls: Selection
    """The calls that returned."""
    backlog: Selection
    """Its waits for a turn on an event loop."""
    query_counts: Selection
    hung: list[Item] = field(default_factory=list)
    """The latest stall report of each call that never returned, longest first."""
    denials: int = 0
    is_ignored: bool = False
    """Whether `--ignore` keeps it out of the checks."""

    @cached_property
    def spread(self) -> Spread:
        spread, waits = spread_of(self.calls, items.HOOK), [call.time / 1e9 for call in self.hung]
        spread.count += len(waits)
        spread.total += sum(waits)
        spread.max = max([spread.max, *waits])
        return spread

    @property
    def errors(self) -> Selection:
        return self.calls.where(outcome=items.FAILED)

    @property
    def slow(self) -> Selection:
        return self.calls.where(is_slow=True)

    @cached_property
    def worst(self) -> Item | None:
        """A call that hangs, or else the longest slow one."""
        return next(iter(self.hung or self.slow.first("longest", 1)), None)

    @property
    def was_interrupted(self) -> bool:
        return self.worst is not None and self.worst.labels.outcome in ("cancelled", "timeout")

    @cached_property
    def example(self) -> Item | None:
        """The call that best shows why it is slow: the longest at the line where most were seen."""
        if self.hung or self.worst is None:
            return self.worst
        places, by_place = Places(), self.slow.by("slow_at", "cause")
        for (place, cause), calls in by_place.items():
            longest = max(tally.times[-1] for tally in calls.tallies())
            places.add(place, cause, longest, calls.count)
        return by_place[places.usual()].first("longest", 1)[0]

    @cached_property
    def queued_behind(self) -> str | None:
        """The subscriber that it most often waited for. None if it was slow itself."""
        ahead = {name: waits.count for name, waits in self.backlog.by("behind").items() if name}
        return None if self.worst else max(ahead, key=ahead.__getitem__, default=None)

    @property
    def cause(self) -> str | None:
        if self.example is not None:
            return self.example.labels.cause or None
        return self.queued_behind and names.QUEUED

    @cached_property
    def queries(self) -> Queries:
        """Those of all its calls."""
        by_line = self.query_counts.by("query_at")
        return Queries.of({place: round(each.counted.sum) for place, each in by_line.items()})

    @property
    def details(self) -> Details:
        """Those of its `example`."""
        call = self.example
        return Details(call.labels.waited_on, queries_of(call)) if call else Details()

    @property
    def advice(self) -> str:
        if self.was_late:
            return explanation.advice(self.cause or "", self.details)
        if self.queries.total:
            return explanation.advice_for_quick_calls(self.queries, self.spread.count)
        return ""

    @property
    def was_late(self) -> bool:
        """Whether it hung, had a slow call, or waited long for its turn."""
        return bool(self.worst or self.cause)

    @property
    def longest_in_backlog(self) -> float:
        return spread_of(self.backlog, items.BACKLOG).max

    def stack(self, snapshot: Snapshot) -> list[RecordedFrame]:
        found = of_spans(snapshot, [self.example]) if self.example else {}
        return [frame for span in found.values() for frame in span.slow_stack]


@cached_per_snapshot
def subscribers(snapshot: Snapshot) -> list[SubscriberSummary]:
    """Every subscriber, in order of the total time that it took."""
    calls, backlog = snapshot.of_kind(items.HOOK), snapshot.of_kind(items.BACKLOG)
    hung = _hung(snapshot)
    rows = [
        SubscriberSummary(
            name,
            place,
            calls.where(name=name, place=place),
            backlog.where(name=name, place=place),
            snapshot.of_kind(items.QUERIES).where(name=name, place=place),
            hung.get((name, place), []),
        )
        for name, place in {*calls.by("name", "place"), *hung}
    ]
    rows.sort(key=lambda row: (-row.spread.total, row.name, row.location))
    _count_denials(snapshot, rows)
    return rows


def _hung(snapshot: Snapshot) -> dict[tuple[str, str], list[Item]]:
    """The last stall report of each call that never returned, by subscriber name and place."""
    since, until = snapshot.window
    stalls = snapshot.during(Window(until=until)).of_kind(items.STALL).first("longest", _MAX_STALLS)
    latest_reports: dict[str, Item] = {}
    for stall in stalls:
        latest_reports.setdefault(stall.key, stall)
    found = defaultdict(list)
    for call, stall in latest_reports.items():
        # A stall is reported again only when its time has doubled, so the call may have run twice
        # as long as its latest report says.
        reaches_window = stall.end + (stall.length if until == END_OF_TIME else 0) >= since
        if reaches_window and all(i.labels.kind != items.HOOK for i in snapshot.with_key(call)):
            found[stall.labels.name, stall.labels.place].append(stall)
    return found


def _count_denials(snapshot: Snapshot, rows: list[SubscriberSummary]) -> None:
    """Set each row's `denials`.

    A crash or an unanswered ask denies too. Only the decision records that, with the subscriber's
    name but not its place. So we give those to the row of that name that failed or asked most.
    """
    unclaimed: Counter[str] = Counter()
    for denial in denials(snapshot):
        unclaimed[denial.by] += denial.count
    for row in rows:
        row.denials = row.calls.where(outcome=items.DENIED).count
        unclaimed[row.name] -= row.denials
    for row in sorted(rows, key=lambda row: -row.calls.where(outcome=(*items.FAILED, "ask")).count):
        row.denials += max(unclaimed.pop(row.name, 0), 0)
