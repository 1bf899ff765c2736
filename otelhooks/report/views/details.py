"""All the attributes of a few spans and events, read again from the recording."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.reading import events, otlp
from otelhooks.report.reading.items import Item
from otelhooks.report.reading.otlp import Attributes
from otelhooks.telemetry import names

_FRAME = re.compile(r'^  File "(.*)", line (\d{1,9}), in (.*)$', re.MULTILINE)


class RecordedFrame(msgspec.Struct):
    file: str
    line: int
    function: str


class EventDetails(NamedTuple):
    at: int
    name: str
    attributes: Attributes


class SpanDetails(NamedTuple):
    name: str
    attributes: Attributes
    events: list[EventDetails]
    links: tuple[otlp.SpanLink, ...] = ()

    @property
    def slow_stack(self) -> list[RecordedFrame]:
        return frames(self.attributes.get(names.CODE_STACK, ""))

    @property
    def exception(self) -> Attributes:
        return next((e.attributes for e in self.events if e.name == "exception"), {})


def of_spans(snapshot: Snapshot, spans: list[Item]) -> dict[str, SpanDetails]:
    """These spans in full, by span id. One whose file has just been deleted is missing."""
    wanted = {(span.trace, span.id) for span in spans}
    return {
        span.span_id: SpanDetails(
            span.name, _attributes(span.attributes), [*map(_event, span.events)], span.links
        )
        for scoped in snapshot.as_recorded(spans)
        for span in scoped.spans
        if (span.trace_id, span.span_id) in wanted
    }


def of_events(snapshot: Snapshot, ours: Iterable[Item]) -> dict[tuple[int, str], EventDetails]:
    """These events in full, by time and name, whether they are on spans or in logs."""
    wanted = list(ours)
    times = {item.at for item in wanted}
    found = (
        _event(event)
        for scoped in snapshot.as_recorded(wanted)
        for held in (scoped.log_records, *(span.events for span in scoped.spans))
        for event in held
        if event.time_unix_nano in times
    )
    return {(event.at, event.name): event for event in found}


def frames(stack: str) -> list[RecordedFrame]:
    return [
        RecordedFrame(file, int(line), function) for file, line, function in _FRAME.findall(stack)
    ]


def _event(event: otlp.EventRecord) -> EventDetails:
    name = events.name_of(event) or event.name
    return EventDetails(event.time_unix_nano, name, _attributes(event.attributes))


def _attributes(raw: msgspec.Raw) -> Attributes:
    try:
        return otlp.attributes(raw)
    except otlp.MALFORMED:  # Indexing never parsed these attributes, so they may be malformed.
        return {}
