"""Findings about subscribers' time."""

from collections.abc import Iterator

from otelhooks.core.text import duration, some
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.addresses import to_calls, to_item
from otelhooks.report.pages.parts import Finding, Note, Text
from otelhooks.report.pages.pieces import notes, wording
from otelhooks.report.views import recording
from otelhooks.report.views.subscribers import ADVICE, Subscriber

_MAX_HUNG = 20
_LARGE_SHARE = 0.1
_NOTICEABLE = 0.1


def hung_and_slow(
    snapshot: Snapshot, rows: list[Subscriber], limit: int
) -> Iterator[Finding | Note]:
    by_longest = sorted(rows, key=lambda row: -row.spread.max)
    hung = [row for row in by_longest if row.hung]
    slow = [row for row in by_longest if not row.hung and row.was_late]
    for found, most, which in ((hung, max(limit, _MAX_HUNG), "hung"), (slow, limit, "were slow")):
        yield from (of_subscriber(snapshot, row) for row in found[:most])
        yield from notes.more(len(found) - most, f"that {which}", "/subscribers")


def adding_up(snapshot: Snapshot, rows: list[Subscriber]) -> Iterator[Finding]:
    """Findings on subscribers that are never slow, and yet take a large share of the time."""
    seconds = recording.seconds(snapshot, by_metrics_too=True)
    for row in rows:
        total, calls = row.spread.total, row.spread.count
        if not row.was_late and total >= max(_LARGE_SHARE * seconds, _NOTICEABLE):
            share = f"took {duration(total)} in {duration(seconds)}"
            name = Text(row.name, to_calls(row.calls), "name")
            text = Text(f"{share}, at {duration(total / calls)} a call")
            links = [Text(some(calls, "call"), to_calls(row.calls))]
            yield Finding("Adds up", "slow", [name, text], links=links)


def of_subscriber(snapshot: Snapshot, row: Subscriber) -> Finding:
    links = [Text("Open its trace", to_item(row.example))] if row.example else []
    if slow := row.slow.count:
        share = f"{slow:,} slow of {some(row.spread.count, 'call')}"
        links.append(Text(share, to_calls(row.slow, order="longest")))
    return Finding(
        "Hung" if row.hung else "Slow",
        "failed" if row.hung else "slow",
        [Text(row.name, to_calls(row.calls), "name"), Text(_headline(row))],
        wording.stack(row.stack(snapshot)),
        ADVICE.get(row.cause or "", ""),
        links,
    )


def _headline(row: Subscriber) -> str:
    if row.worst is None or row.example is None:
        wait = duration(row.longest_in_backlog)
        return f"sat in the queue for up to {wait}, behind {row.queued_behind}"
    doing = wording.doing(row.cause, row.example.labels.slow_at)
    if row.hung:
        return f"had not returned after {duration(row.worst.time / 1e9)}, {doing}"
    took = "was interrupted after" if row.was_interrupted else "took up to"
    return f"{took} {duration(row.spread.max)}, {doing}"
