"""Ends a span safely, even inside the SDK or under an interrupt, or counts it as lost."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from opentelemetry import trace

from otelhooks.core.interrupts import interrupted_frames, is_interrupt
from otelhooks.telemetry import names
from otelhooks.telemetry.privacy import sanitise
from otelhooks.telemetry.privacy.capture import Capture
from otelhooks.telemetry.reentry import catch_up, when_safe

Lost = Callable[[str, str, int], object]
"""Counts a drop: its item, its reason and how many."""


def end_span(span: trace.Span, lost: Lost, at: int | None = None, is_safe: bool = False) -> None:
    """End `span`, unless it has ended. If an interrupt cuts that short, count it as lost.

    `is_safe` says that the caller is known to be outside the SDK.
    """
    if is_safe:
        _end(span, lost, at)
        catch_up()
    else:
        when_safe(_end, span, lost, at or time.time_ns())


def _end(span: trace.Span, lost: Lost, at: int | None) -> None:
    try:
        if _is_open(span):
            span.end(at)
    except BaseException as error:
        if is_interrupt(error) and not _is_open(span):
            count_as_lost(span, lost)
        raise


def _is_open(span: trace.Span) -> bool:
    # To the thread that ends it, an SDK span is still recording for a moment after its end.
    return span.is_recording() and getattr(span, "end_time", None) is None


def stopped_while_ending() -> Iterator[Any]:
    """The spans that a running signal handler has caught between their end and their export."""
    for newest in sys._current_frames().values():
        for frame in interrupted_frames(newest):
            span = frame.f_locals.get("self") if frame.f_code.co_name == "end" else None
            if isinstance(span, trace.Span) and not _is_open(span):
                yield span


def count_as_lost(span: Any, lost: Lost) -> None:
    """Count a span and our events on it. Some of its processors may have had it, or none."""
    lost("span", "interrupted", 1)
    if events := our_events_on(span):
        lost("event", "interrupted", events)


def our_events_on(span: Any) -> int:
    """How many of the span's events are ours. Only those say their source."""
    return sum(names.SOURCE in (event.attributes or ()) for event in getattr(span, "events", ()))


def mark_failed(span: trace.Span, error: BaseException, capture: Capture) -> None:
    """Mark the span as failed. Unlike `record_exception`, this obeys `capture` for the message."""
    kind = sanitise.type_name(error)
    span.set_attribute(names.ERROR_TYPE, kind)
    span.set_status(trace.StatusCode.ERROR, kind)
    span.add_event("exception", capture.exception(error))
