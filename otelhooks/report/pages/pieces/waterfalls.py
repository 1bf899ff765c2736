"""A trace as lanes, with each span's events, reason, error and stacks."""

from otelhooks.core.text import duration, nearby, some
from otelhooks.report.pages.parts import Lane, LaneEvent, Note, Part, Text, Waterfall
from otelhooks.report.pages.pieces import wording
from otelhooks.report.reading import items
from otelhooks.report.reading.otlp import Attributes
from otelhooks.report.views import details
from otelhooks.report.views.traces import Trace, TraceRow
from otelhooks.telemetry import names

_MAX_VALUE = 2000
_SHOWN_ELSEWHERE = (names.CODE_STACK, names.EXCEPTION_STACKTRACE, names.EVENT)


def of_trace(trace: Trace) -> list[Part]:
    lanes = [_lane(row, trace.start) for row in trace.rows]
    if loose := [_lane_event(event, trace.start) for event in trace.loose_events]:
        text = [Text("Events whose span is not recorded")]
        lanes.append(Lane("loose", 0, text, loose[0].offset, 0, "other", "", events=loose))
    parts: list[Part] = [Waterfall(lanes, trace.length / 1e9)]
    if trace.spans_left_out or trace.events_left_out:
        spans, events = (
            some(trace.spans_left_out, "short span"),
            some(trace.events_left_out, "event"),
        )
        parts.append(Note([Text(f"{spans} and {events} are left out.")]))
    return parts


def fields(attributes: Attributes) -> dict[str, str]:
    """The attributes to list, without our prefixes. Those shown in another way are left out."""
    return {
        name.removeprefix(names.DATA).removeprefix(names.EVENT_PREFIX): (
            nearby(value) if len(value) <= _MAX_VALUE else f"{value[:_MAX_VALUE]}…"
        )
        for name, value in attributes.items()
        if name not in _SHOWN_ELSEWHERE
    }


def _lane(row: TraceRow, start: int) -> Lane:
    item, span = row.item, row.span
    raised = details.frames(span.exception.get(names.EXCEPTION_STACKTRACE, ""))
    stacks = {"Where it was slow": span.slow_stack, "Where it raised": raised}
    events = sorted(span.events, key=lambda event: event.at)
    problems = _problems(row)
    tones = [text.style for text in problems if text.style in ("failed", "denied", "slow")]
    look = item.labels.role or (items.HOOK if item.labels.kind == items.HOOK else "other")
    return Lane(
        item.id,
        row.depth,
        [Text(span.name), *problems],
        (item.at - start) / 1e9,
        item.length / 1e9,
        tones[0] if tones else look,
        duration(item.length / 1e9),
        {title: wording.stack(frames, whole=True) for title, frames in stacks.items() if frames},
        [_lane_event(event, start) for event in events],
        fields(span.attributes) | {"span id": item.id},
    )


def _problems(row: TraceRow) -> list[Text]:
    item, attributes = row.item, row.span.attributes
    found, exception = wording.problems(item.labels), row.span.exception
    error = attributes.get(names.ERROR_TYPE) or exception.get(names.EXCEPTION_TYPE)
    asides = [
        names.DECIDED_BY in attributes
        and ": ".join(
            filter(None, [f"by {attributes[names.DECIDED_BY]}", attributes.get(names.REASON)])
        ),
        not item.labels.error and error,
        exception.get(names.EXCEPTION_MESSAGE, "")[:_MAX_VALUE],
        names.OWN_MS in attributes and f"{duration(item.time / 1e9)} of its own",
        item.tokens and some(item.tokens, "token"),
    ]
    return found + wording.queries(item) + [Text(text, style="aside") for text in asides if text]


def _lane_event(event: details.EventDetails, start: int) -> LaneEvent:
    return LaneEvent(max(event.at - start, 0) / 1e9, event.name, fields(event.attributes))
