"""All that one line holds."""

from typing import NamedTuple

from otelhooks.report.reading import events, genai, metrics, otlp, spans
from otelhooks.report.reading.items import Item


class FromProcess(NamedTuple):
    """The items that one process sent."""

    service: str
    process: str
    items: list[Item]


def read(line: bytes, latest: metrics.Latest) -> list[FromProcess]:
    """Raises one of `otlp.MALFORMED`."""
    found = []
    for batch in otlp.batches(line):
        items: list[Item] = []
        for scoped in batch.scopes():
            for span in scoped.spans:
                items.append(item := spans.item_of(span))
                if span.events:
                    spanned = "" if item.labels.is_foreign else item.labels.role
                    _add_events(items, span.events, span.trace_id, span.span_id, spanned)
            for log in scoped.log_records:
                _add_events(items, (log,), log.trace_id, log.span_id, "")
            items += metrics.items_of(batch, scoped, latest)
        said = otlp.attributes(batch.resource.attributes)
        process = f"{said.get('service.instance.id', '')} {said.get('process.pid', '')}"
        found.append(FromProcess(said.get("service.name", ""), process, items))
    return found


def _add_events(
    items: list[Item], found: tuple[otlp.Event, ...], trace: str, span: str, spanned: str
) -> None:
    """`spanned` is the role of the span that they are on, if that is one of ours."""
    for event in found:
        if item := events.item_of(event, trace, span):
            items.append(item)
            if genai.ENDINGS.get(item.labels.event, spanned) != spanned:
                items += genai.ending(item, otlp.attributes(event.attributes))
