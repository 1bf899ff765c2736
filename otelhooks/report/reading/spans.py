"""A span as an item, and a trace's spans as a tree."""

from collections.abc import Callable, Iterable
from functools import lru_cache

import msgspec

from otelhooks.report.reading import genai, items, otlp
from otelhooks.report.reading.items import Item, Labels
from otelhooks.telemetry import names
from otelhooks.telemetry.slow_calls.explanation import Queries

_PLAIN = Labels(items.OTHER, items.SPAN)
_FAILED = Labels(items.OTHER, items.SPAN, outcome="error")
_SUBSCRIBER_SPANS = (names.HOOK_SPAN, names.STALLED_SPAN)


def item_of(span: otlp.SpanRecord) -> Item:
    at = span.start_time_unix_nano
    length = max(span.end_time_unix_nano - at, 0)
    item = Item(_PLAIN, at, span.span_id, length, length, span.trace_id, span.parent_span_id)
    raw = bytes(span.attributes)
    if span.name.startswith(_SUBSCRIBER_SPANS) and (
        call := _subscriber_call(span.name.startswith(names.STALLED_SPAN), raw)
    ):
        item.labels, item.key, own_time, item.data = call
        if own_time != items.UNTIMED:
            item.time = own_time
        return item
    if span.has_failed():
        item.labels = _FAILED
    if b"gen_ai." in raw or b"openinference." in raw:
        genai.describe_span(item, span, otlp.attributes(raw))
    return item


@lru_cache(maxsize=1024)  # Most calls of a subscriber have the very same attributes.
def _subscriber_call(is_stall: bool, raw: bytes) -> tuple[Labels, str, int, str] | None:
    """A subscriber's span's labels, call id, own time and queries. None for another span."""
    attribute = otlp.attributes(raw).get
    if (name := attribute(names.SUBSCRIBER)) is None:
        return None
    file, outcome = attribute(names.CODE_FILE), attribute(names.OUTCOME, "allow")
    labels = Labels(
        items.STALL if is_stall else items.HOOK,
        items.SPAN,
        name=name,
        place=f"{file}:{attribute(names.CODE_LINE)}" if file else "",
        event=attribute(names.EVENT, ""),
        outcome="" if is_stall else outcome,
        error=attribute(names.ERROR_TYPE, ""),
        denied_by=name if outcome in items.DENIED else "",
        reason=attribute(names.REASON, ""),
        is_ignored=attribute(names.ENFORCED) == "false",
        failed_open=attribute(names.FAILED_OPEN) == "true",
        is_slow=attribute(names.SLOW) == "true",
        in_background=attribute(names.QUEUE_WAIT) is not None,
        cause=attribute(names.CAUSE, ""),
        slow_at=attribute(names.SLOW_AT, ""),
        waited_on=attribute(names.WAITED_ON, ""),
    )
    total, repeated = (_count(attribute(n, "")) for n in (names.QUERIES, names.REPEATED_QUERIES))
    queries = (
        items.as_json(Queries(total, repeated, attribute(names.QUERY_AT, ""))) if total else ""
    )
    return labels, attribute(names.CALL_ID, ""), items.nanoseconds(attribute(names.OWN_MS)), queries


def _count(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 16 else 0


def queries_of(call: Item) -> Queries:
    """The queries of a subscriber's call. Any other item has none."""
    has_some = call.data and call.labels.kind in (items.HOOK, items.STALL)
    is_a_span = call.labels.origin == items.SPAN
    return msgspec.json.decode(call.data, type=Queries) if has_some and is_a_span else Queries()


class Tree:
    """Finds what is above an item. A parent may be missing, since it is recorded when it ends."""

    def __init__(self, trace: Iterable[Item]) -> None:
        self.spans = {item.id: item for item in trace if item.labels.origin == items.SPAN}

    def nearest(self, span: str, test: Callable[[str], object]) -> str:
        """The id of the first span that passes `test`, going up from `span` itself.

        If none does, it is the id at which the way up ends: empty at a root, or that of a missing
        parent.
        """
        for _ in range(len(self.spans)):  # Not `while`: a damaged trace may have a loop.
            if test(span) or span not in self.spans:
                break
            span = self.spans[span].parent
        return span

    def call_above(self, item: Item) -> Item | None:
        """The span of the nearest run, model call or tool call."""
        spans = self.spans
        found = self.nearest(item.parent, lambda span: span in spans and spans[span].labels.role)
        return spans.get(found)
