"""Notes the spans that end inside a call which has no span yet, so that its span can link to them.

They can't be its children: they are exported before we know whether the call will get a span.
"""

import heapq
import sys
import time
from functools import wraps
from typing import Any

from opentelemetry import trace

from otelhooks.core.faults import contained
from otelhooks.runtime.process.changes import SPAN_ENDS
from otelhooks.telemetry.slow_calls import inside

MAX_LINKS = 128
"""As many as the SDK lets a span have."""

_newest: object = None
"""Our replacement stays in place if someone has wrapped it, so only the newest may note a span."""


class InnerSpans:
    """The ids of the longest spans inside one call."""

    def __init__(self) -> None:
        self._longest: list[tuple[int, int, trace.SpanContext]] = []

    def add(self, ids: trace.SpanContext, nanoseconds: int) -> None:
        push = heapq.heappush if len(self._longest) < MAX_LINKS else heapq.heappushpop
        push(self._longest, (nanoseconds, ids.span_id, ids))

    def link_from(self, span: trace.Span) -> None:
        for _, _, ids in sorted(self._longest, reverse=True):
            span.add_link(ids)


def hear_span_ends() -> None:
    """Wrap the SDK's `Span.end`, if it is loaded. A span processor could never be taken off."""
    global _newest
    span_class = getattr(sys.modules.get("opentelemetry.sdk.trace"), "Span", None)
    if span_class is None or SPAN_ENDS.is_made:
        return
    original = span_class.end

    @wraps(original)
    def note_and_end(span: Any, *args: Any, **kwargs: Any) -> Any:
        if inside.running and _newest is note_and_end:
            _note(span)
        return original(span, *args, **kwargs)

    _newest = note_and_end
    SPAN_ENDS.replace(span_class, "end", note_and_end)


@contained
def _note(span: Any) -> None:
    ids = span.get_span_context()
    if span.start_time and span.end_time is None and ids.trace_flags.sampled:
        for call in inside.calls():
            call.span_ended(ids, time.time_ns() - span.start_time)
