"""The verdicts of `--fail-over` and `--fail-slower`, and the subscribers that they leave out."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from otelhooks.core.text import did_you_mean, duration, some
from otelhooks.report.index.selection import Selection, Window
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.index.store import END_OF_TIME
from otelhooks.report.reading import items, metrics
from otelhooks.report.views.comparison import SubscriberChange
from otelhooks.report.views.subscribers import SubscriberSummary, subscribers

_NO_CALLS = (
    "the recording has no subscriber calls, so --fail-over had nothing to check. "
    "`otelhooks doctor` lists what is timed; a bus of your own needs --bus"
)
_NONE_IN_BOTH = "no subscriber was called in both recordings, so --fail-slower had nothing to check"
_ALL_IGNORED = "--ignore leaves out every subscriber that {} could check"


class CheckResult(NamedTuple):
    """What one flag found. A flag that had nothing to check, or that can't tell, has failed."""

    flag: str
    failures: list[str]
    all_clear: str = ""
    """What to say if there are no failures."""


def fail_over(snapshot: Snapshot, limit: float, ignored: Iterable[str]) -> CheckResult:
    flag = f"--fail-over {limit * 1000:g}ms" if limit < 1 else f"--fail-over {limit:g}s"
    called = [row for row in subscribers(snapshot) if row.spread.count]
    checked = [row for row in called if not row.is_ignored]
    if not checked:
        return CheckResult(flag, [_ALL_IGNORED.format("--fail-over") if called else _NO_CALLS])
    over = [(row.name, time) for row in checked if (time := _time_over(row, limit))]
    failures = [f"{name} took {time}" for name, time in over]
    settled = [*ignored, *dict(over)]
    failures += [
        f"{name} may have taken over {duration(limit)}: {some(count, 'call')} without a span can't "
        "be ruled out in this window. Move its edges, or record with a --slow-ms under the limit"
        for name, count in _maybe_over(snapshot, limit)
        if not any(_matches(name, each) for each in settled)
    ]
    calls = some(sum(row.spread.count for row in checked), "call")
    return CheckResult(flag, failures, f"{calls} checked")


def _time_over(row: SubscriberSummary, limit: float) -> str | None:
    """In a window, a metric may tell only which bucket the longest call is in."""
    at_least = max((bucket.above for bucket in row.spread.buckets), default=0)
    if row.spread.max > max(limit, at_least):
        return duration(row.spread.max)
    return f"over {duration(at_least)}" if at_least and at_least >= limit else None


def _maybe_over(snapshot: Snapshot, limit: float) -> Iterator[tuple[str, int]]:
    """Subscribers with calls that only a metric counted, and that a window keeps us from judging.

    A metric knows the longest call since the start. Of the others it knows only the bucket and
    about the second, so the limit may fall inside that bucket, or an edge inside that second.
    """
    if snapshot.window == Window():
        return
    since, until = snapshot.window
    bounds = metrics.BOUNDS[items.HOOK]
    # The first that has room for a call over the limit. As a float, "100us" falls just short.
    bucket = bisect_right(bounds, round(limit, 9))
    floor = round((0, *bounds)[bucket] * 1e9)

    def counted(calls: Selection) -> int:
        sums = [tally.counted for tally in calls.tallies(of_metrics=True)]
        return sum(sum(each.buckets[bucket:]) if each.buckets else each.count for each in sums)

    windows = (Window(), Window(until=since), snapshot.window, Window(since=until))
    whole, *parts = (snapshot.during(window).of_kind(items.HOOK) for window in windows)
    # Later calls hide nothing, but the totals of a dropped part may end long after the window.
    end = max(until + metrics.INTERVAL, snapshot.details_from or 0)
    so_far = snapshot.during(Window(until=min(end + 1, END_OF_TIME)))
    for name, calls in sorted(whole.by("name").items()):
        known = so_far.of_kind(items.HOOK).where(name=name).counted
        before, inside, after = (part.where(name=name) for part in parts)
        if known.max is not None and known.max <= limit:
            continue
        spans = sum(len(each.times) - bisect_right(each.times, floor) for each in inside.tallies())
        if (unknown := counted(calls) - counted(before) - counted(after) - spans) > 0:
            yield name, unknown


def fail_slower(changes: list[SubscriberChange], share: float) -> CheckResult:
    flag = f"--fail-slower {share * 100:g}%"
    in_both = [row for row in changes if row.calls_before and row.calls_after]
    checked = [row for row in in_both if not row.ignored]
    if not checked:
        return CheckResult(
            flag, [_ALL_IGNORED.format("--fail-slower") if in_both else _NONE_IN_BOTH]
        )
    failures = [
        f"{row.name} went from {duration(row.before or 0)} to {duration(row.after or 0)} a call"
        for row in checked
        if row.is_slower(share)
    ]
    return CheckResult(flag, failures, f"{some(len(checked), 'subscriber')} compared")


def ignore(
    patterns: Iterable[str], rows: list[SubscriberSummary], changes: list[SubscriberChange]
) -> list[str]:
    """Mark the subscribers that match. Returns a warning for each pattern that matches none."""
    names = {row.name for row in rows} | {change.name for change in changes}
    matches = {each: {name for name in names if _matches(name, each)} for each in patterns}
    ignored = {name for found in matches.values() for name in found}
    for row in rows:
        row.is_ignored = row.name in ignored
    for change in changes:
        change.ignored = change.name in ignored
    return [
        f"--ignore {pattern!r} matches no subscriber{did_you_mean(pattern, sorted(names))}"
        for pattern, found in matches.items()
        if not found
    ]


def _matches(name: str, pattern: str) -> bool:
    """As `disable` matches. A name also matches itself, though it may have brackets."""
    return name == pattern or fnmatchcase(name.lower(), pattern.lower())
