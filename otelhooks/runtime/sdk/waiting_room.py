"""Keeps telemetry that is made before our providers could be built, and replays it on them.

It needs only OpenTelemetry's API, since the trouble may be that the SDK can't be imported.
"""

import time
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context

from otelhooks.core.context import holding
from otelhooks.core.faults import contained
from otelhooks.core.ids import random_id
from otelhooks.core.interrupts import suppress
from otelhooks.runtime.sdk.randomness import chosen_span_id, chosen_trace_id

CAPACITY = 10_000
_CALLS_ON_A_SPAN = 1000
_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)

Lose = Callable[[str, str, int], None]
"""Counts a loss: the kind of item, the reason, and how many."""


class WaitingRoom:
    """While it `is_open`, holds events, spans, logs and measurements as calls to make later."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.is_open = False
        self._waiting: deque[tuple[str, Callable[[], object]]] = deque()
        self._turned_away: Counter[str] = Counter()

    def add(self, item: str, replay: Callable[..., object], *args: Any, **kwargs: Any) -> None:
        """`item` is what it counts as if it is lost."""
        if len(self._waiting) >= CAPACITY:
            self._turned_away[item] += 1
        else:
            self._waiting.append((item, partial(replay, *args, **kwargs)))
        if not self.is_open:  # It has been released meanwhile.
            self._replay()

    def release(self, lose: Lose) -> None:
        """The providers are ready."""
        self.is_open = False
        self._replay()
        while self._turned_away:
            item, count = self._turned_away.popitem()
            lose(item, "queue_full", count)

    def give_up(self, lose: Lose) -> None:
        """The providers will never be ready."""
        items = Counter(item for item, _ in self._waiting.copy()) + self._turned_away
        for item, count in items.items():
            lose(item, "not_started", count)

    def _replay(self) -> None:
        with suppress(IndexError):  # Another thread may be emptying it too.
            while not self.is_open:
                contained(self._waiting.popleft()[1])()


waiting_room = WaitingRoom()
"""One for the process, like the placeholder providers."""


def context_of(span: trace.SpanContext) -> Context:
    """A context that has the span's ids, and keeps nothing of the program's alive."""
    return trace.set_span_in_context(trace.NonRecordingSpan(span), Context())


class WaitingLogger:
    """Holds the records of a proxy logger, which will have a real one behind it by their replay."""

    def __init__(self, proxy: Any) -> None:
        self.emit = partial(waiting_room.add, "log", proxy.emit)

    def enabled(self, *_: object, **__: object) -> bool:
        return True


class WaitingTracer(trace.Tracer):
    """Holds the spans of a proxy tracer. Each has its ids at once, and keeps them when replayed."""

    def __init__(self, proxy: trace.Tracer) -> None:
        self._proxy = proxy

    def start_span(
        self,
        name: str,
        context: Context | None = None,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
        attributes: Any = None,
        links: Any = None,
        start_time: int | None = None,
        *_: Any,
        **__: Any,
    ) -> trace.Span:
        parent = trace.get_current_span(context).get_span_context()
        options = (kind, dict(attributes or {}), links, start_time or time.time_ns())
        start = partial(self._proxy.start_span, name, context_of(parent), *options)
        return _WaitingSpan(parent, start)

    def start_as_current_span(self, *args: Any, **kwargs: Any) -> Any:
        ending = ("end_on_exit", "record_exception", "set_status_on_exception")
        options = {name: kwargs.get(name, True) for name in ending}
        return trace.use_span(self.start_span(*args, **kwargs), **options)


def _noted(method: str) -> Any:
    def note(self: "_WaitingSpan", *args: Any, **kwargs: Any) -> None:
        if method in ("add_event", "record_exception") and len(args) < 3:
            kwargs["timestamp"] = kwargs.get("timestamp") or time.time_ns()
        if self.is_recording() and len(self.calls) < _CALLS_ON_A_SPAN:
            self.calls.append((method, args, kwargs))

    return note


class _WaitingSpan(trace.NonRecordingSpan):
    """Notes what is done to it. Once it has ended, all that is done again to a real span."""

    def __init__(self, parent: trace.SpanContext, start: Callable[[], trace.Span]) -> None:
        flags = parent.trace_flags if parent.is_valid else _SAMPLED
        ids = (parent.trace_id or random_id(128), random_id(64))
        super().__init__(trace.SpanContext(*ids, False, flags, parent.trace_state))
        self.calls: list[tuple[str, Any, Any]] = []
        self._start, self._has_ended = start, False

    set_attribute, set_attributes = _noted("set_attribute"), _noted("set_attributes")
    add_event, add_link = _noted("add_event"), _noted("add_link")
    update_name, set_status = _noted("update_name"), _noted("set_status")
    record_exception = _noted("record_exception")

    def is_recording(self) -> bool:
        return not self._has_ended

    def end(self, end_time: int | None = None) -> None:
        if not self._has_ended:
            self._has_ended = True
            waiting_room.add("span", self._replay, end_time or time.time_ns())

    def _replay(self, end_time: int) -> None:
        ids = self.get_span_context()
        with holding(chosen_trace_id, ids.trace_id), holding(chosen_span_id, ids.span_id):
            span = self._start()
        for method, args, kwargs in self.calls:
            getattr(span, method)(*args, **kwargs)
        span.end(end_time)
