"""A window of time in words, and notes on the figures that it makes inexact."""

from otelhooks.core.text import some
from otelhooks.report.index.selection import Window
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.index.store import END_OF_TIME
from otelhooks.report.pages.pieces.wording import clock
from otelhooks.report.reading import items
from otelhooks.report.views import recording
from otelhooks.report.views.subscribers import SubscriberSummary, subscribers


def in_words(window: Window) -> str:
    """The end of a phrase, such as " before 2026-03-01 14:30:00". Empty for all of time."""
    since, until = window
    if until == END_OF_TIME:
        return f" from {clock(since)} on" if since else ""
    return f" from {clock(since)} to {clock(until)}" if since else f" before {clock(until)}"


def warnings(snapshot: Snapshot) -> list[str]:
    if snapshot.window == Window():
        return []
    if not recording.has_anything(snapshot):
        return [f"The window is empty: {why_empty(snapshot)}."]
    found = []
    if unplaced := _unplaced(snapshot):
        found.append(f"Left out at the window's edge: {unplaced}.")
    if unsure := len(with_unsure_max(snapshot)):
        why = "for calls without a span, the metric keeps only the longest since the start"
        found.append(f"The maximum may be too low for {some(unsure, 'subscriber')}: {why}.")
    if snapshot.window.until <= snapshot.end and not snapshot.of_kind(items.STAY).is_empty:
        found.append("Tasks that moved again after the window don't count as there, or as stuck.")
    return found


def with_unsure_max(snapshot: Snapshot) -> list[SubscriberSummary]:
    return [row for row in subscribers(snapshot) if _may_have_longer_calls(row)]


def totals_of_dropped_part(snapshot: Snapshot, start: int, end: int) -> str:
    """What to say of the totals, if `out_max` has dropped the part from `start` to `end`."""
    since, until = snapshot.window
    if since > start or until < end:
        return "leave out that part"
    return "are of the whole run" if until > snapshot.end else "include that part"


def why_empty(snapshot: Snapshot) -> str:
    since, until = snapshot.window
    start = min((process.first for process in snapshot.processes), default=0)
    if since >= until:
        return f"it would end at {clock(until)}, and begin at {clock(since)}"
    if since > snapshot.end:
        return f"the recording ends at {clock(snapshot.end)}, and the window is from {clock(since)}"
    if until <= start:
        return f"the recording begins at {clock(start)}, and the window ends at {clock(until)}"
    unplaced = _unplaced(snapshot)
    at_edge = f", but for {unplaced}" if unplaced else ""
    return f"nothing happened{in_words(snapshot.window)}{at_edge}"


def _may_have_longer_calls(row: SubscriberSummary) -> bool:
    """Whether its maximum is only the lower bound of a bucket, or a mean."""
    if not row.spread.estimated:
        return False
    spans = row.calls.first("longest", 1)
    known = max(row.calls.counted.max or 0, spans[0].time / 1e9 if spans else 0)
    return row.spread.count > 1 and known <= row.spread.buckets[-1].above


def _unplaced(snapshot: Snapshot) -> str:
    calls, events = recording.at_the_edges(snapshot)
    what = " and ".join(some(n, noun) for n, noun in ((calls, "call"), (events, "event")) if n)
    return what and f"{what} that a metric counted by the second, and that may lie on either side"
