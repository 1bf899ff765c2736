"""A span as an item, and a trace's spans as a tree."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from otelhooks.report.reading import genai, items, otlp
from otelhooks.report.reading.items import Item, Labels
from otelhooks.telemetry import names

_PLAIN = Labels(items.OTHER, items.SPAN)
_FAILED = Labels(items.OTHER, items.SPAN, outcome="error")
_CALLS = (names.HOOK_SPAN, names.STALLED_SPAN)


def item_of(span: otlp.Span) -> Item:
    at = span.start_time_unix_nano
    length = max(span.end_time_unix_nano - at, 0)
    item = Item(_PLAIN, at, span.span_id, length, length, span.trace_id, span.parent_span_id)
    raw = bytes(span.attributes)
    if span.name.startswith(_CALLS) and (
        call := _call(span.name.startswith(names.STALLED_SPAN), raw)
    ):
        item.labels, item.key, own_time = call
        if own_time != items.UNTIMED:
            item.time = own_time
        return item
    if span.has_failed():
        item.labels = _FAILED
    if b"gen_ai." in raw or b"openinference." in raw:
        genai.describe_span(item, span, otlp.attributes(raw))
    return item


@lru_cache(maxsize=1024)  # Most calls of a subscriber have the very same attributes.
def _call(is_stall: bool, raw: bytes) -> tuple[Labels, str, int] | None:
    said = otlp.attributes(raw).get
    if (name := said(names.SUBSCRIBER)) is None:
        return None
    file, outcome = said(names.CODE_FILE), said(names.OUTCOME, "allow")
    labels = Labels(
        items.STALL if is_stall else items.HOOK,
        items.SPAN,
        name=name,
        place=f"{file}:{said(names.CODE_LINE)}" if file else "",
        event=said(names.EVENT, ""),
        outcome="" if is_stall else outcome,
        error=said(names.ERROR_TYPE, ""),
        denied_by=name if outcome in items.DENIED else "",
        reason=said(names.REASON, ""),
        is_ignored=said(names.ENFORCED) == "false",
        failed_open=said(names.FAILED_OPEN) == "true",
        is_slow=said(names.SLOW) == "true",
        in_background=said(names.QUEUE_WAIT) is not None,
        cause=said(names.CAUSE, ""),
        slow_at=said(names.SLOW_AT, ""),
    )
    return labels, said(names.CALL_ID, ""), items.nanoseconds(said(names.OWN_MS))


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

    def work_above(self, item: Item) -> Item | None:
        """The span of the nearest run, model call or tool call."""
        spans = self.spans
        found = self.nearest(item.parent, lambda span: span in spans and spans[span].labels.role)
        return spans.get(found)
