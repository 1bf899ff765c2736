"""One trace, or one run's part of it, as rows in the order of its tree."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

from msgspec.structs import replace

from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item
from otelhooks.report.reading.spans import Tree
from otelhooks.report.views import details

MAX_SPANS = 300
MAX_LOGS = 1000
_MAX_LINKING = 20


@dataclass
class TraceRow:
    item: Item
    depth: int
    span: details.SpanDetails
    """Its events include those that were recorded as logs."""


@dataclass
class Trace:
    start: int
    length: int
    rows: list[TraceRow]
    loose_events: list[details.EventDetails]
    """Logs whose span is not recorded: not yet, or never."""
    runs: list[Item]
    spans_left_out: int
    events_left_out: int


def trace(snapshot: Snapshot, trace_id: str, focus: str = "", below: str = "") -> Trace | None:
    """A trace's rows, always including the span `focus`. `below` limits them to one subtree."""
    if not (found := snapshot.in_trace(trace_id)):
        return None
    found = _with_linked_spans(snapshot, found)
    tree = Tree(found)
    if below:
        found = [item for item in found if tree.nearest(item.span, below.__eq__) == below] or found
    every = sorted((i for i in found if i.labels.origin == items.SPAN), key=lambda i: i.length)
    # A call that stalls has a span for each report. Keep only the longest.
    spans = [*{span.key or span.id: span for span in every}.values()]
    shown = _chosen(spans, focus)
    described = details.of_spans(snapshot, list(shown.values()))
    events = [item for item in found if item.labels.origin == items.EVENT]
    held = {(event.at, event.name) for span in described.values() for event in span.events}
    others = [event for event in events if (event.at, event.labels.event) not in held]
    logs = [log for log in others if log.parent in shown or log.parent not in tree.spans]
    logs = heapq.nsmallest(MAX_LOGS, logs, key=lambda log: (not log.labels.denied_by, log.at))
    loose = _attach(snapshot, logs, described)
    start = min(item.at for item in found)
    return Trace(
        start,
        max(item.end for item in found) - start,
        [
            TraceRow(item, depth, described[item.id])
            for item, depth in _ordered(shown, tree)
            if item.id in described
        ],
        loose,
        sorted((item for item in found if item.labels.kind == items.RUN), key=lambda run: run.at),
        len(spans) - len(shown),
        len(others) - len(logs),
    )


def longest(snapshot: Snapshot, limit: int) -> list[tuple[Item, str]]:
    """The longest span of each of the longest traces, with its name."""
    found: dict[str, Item] = {}
    for span in snapshot.all().where(origin=items.SPAN).first("longest", 6 * limit):
        found.setdefault(span.trace, span)
    spans = list(found.values())[:limit]
    described = details.of_spans(snapshot, spans)
    return [(span, described[span.id].name) for span in spans if span.id in described]


def _with_linked_spans(snapshot: Snapshot, found: list[Item]) -> list[Item]:
    """Put below each subscriber's span those that ran inside its call, which it only links to.

    Outside a request, each of those is in a trace of its own.
    """
    calls = [
        item
        for item in found
        if (item.labels.kind, item.labels.origin) == (items.HOOK, items.SPAN)
        and (item.labels.is_slow or item.labels.outcome != "allow")
    ]
    calls = heapq.nlargest(_MAX_LINKING, calls, key=lambda call: call.length)
    described, traces = details.of_spans(snapshot, calls), {item.trace for item in found}
    above: dict[str, Item] = {}
    for call in calls:  # Longest first, so that the innermost call is the last to claim a span.
        for link in described[call.id].links if call.id in described else ():
            above[link.span_id] = call
            if link.trace_id not in traces:
                traces.add(link.trace_id)
                found = [*found, *snapshot.in_trace(link.trace_id)]

    def placed(item: Item) -> Item:
        call = above.get(item.id) if item.labels.origin == items.SPAN else None
        is_beside_it = call is not None and item.parent == call.parent
        return replace(item, parent=call.id) if call and is_beside_it else item

    return list(map(placed, found)) if above else found


def _chosen(spans: list[Item], focus: str) -> dict[str, Item]:
    """Choose up to `MAX_SPANS` to show. Half are the longest.

    Slow and failed spans come next, one of each kind in turn.
    """
    by_length = sorted(spans, key=lambda span: -span.length)
    seen: dict[items.Labels, int] = defaultdict(int)
    ranks = {}
    for place, span in enumerate(by_length):
        labels = span.labels
        seen[labels] += 1
        if span.id == focus or place < MAX_SPANS // 2:
            ranks[span.id] = (0, 0)
        elif labels.is_slow or labels.outcome not in ("", "allow"):
            ranks[span.id] = (1, seen[labels])
        else:
            ranks[span.id] = (2, place)
    return {span.id: span for span in sorted(by_length, key=lambda s: ranks[s.id])[:MAX_SPANS]}


def _ordered(shown: dict[str, Item], tree: Tree) -> list[tuple[Item, int]]:
    """The spans depth first, with their depths.

    Each is under the nearest ancestor that is shown.
    """
    children = defaultdict(list)
    for span in sorted(shown.values(), key=lambda span: (-span.at, span.length)):
        above = tree.nearest(span.parent, shown.__contains__)
        children[above if above in shown else ""].append(span)
    rows, stack = [], [(span, 0) for span in children.pop("", [])]
    while stack:
        rows.append(row := stack.pop())
        stack += [(child, row[1] + 1) for child in children.pop(row[0].id, [])]
    return rows


def _attach(
    snapshot: Snapshot, logs: list[Item], spans: dict[str, details.SpanDetails]
) -> list[details.EventDetails]:
    """Add to the spans their events that were recorded as logs. Returns those that have no span."""
    described = details.of_events(snapshot, logs)
    loose: list[details.EventDetails] = []
    for log in logs:
        if event := described.get((log.at, log.labels.event)):
            (spans[log.parent].events if log.parent in spans else loose).append(event)
    return loose
