"""What we need to know of spans and contexts, beyond their interface."""

import copy
from collections.abc import Callable
from functools import cache
from typing import Any

from opentelemetry import context, trace

from otelhooks.core.faults import internal_error
from otelhooks.core.interrupts import let_through
from otelhooks.runtime.sdk.guard import MOVED, falls_back, is_from_sdk, warn_moved

_DEFAULT_EVENT_LIMIT = 128


def event_limit(span: Any) -> int:
    """How many events the span holds before it evicts the oldest."""
    try:
        limit = span._limits.max_events
    except MOVED as error:
        let_through(error)
        if is_from_sdk(span):
            warn_moved(f"a span is taken to hold {_DEFAULT_EVENT_LIMIT} events", error)
        return _DEFAULT_EVENT_LIMIT
    return _DEFAULT_EVENT_LIMIT if limit is None else int(limit)


def unsampling(tracer: Any) -> Any:
    """A tracer like this one whose spans are all kept, for what no sampler may hide."""
    if not hasattr(tracer, "sampler"):  # It is not the SDK's.
        return tracer
    from opentelemetry.sdk.trace.sampling import ALWAYS_ON

    twin = copy.copy(tracer)
    twin.sampler = ALWAYS_ON
    return twin


class _OpenToInterrupts:
    """The SDK's list of span processors, without the `except` by which it swallows a time-out."""

    def __init__(self, processors: Any) -> None:
        self._all = processors

    def __getattr__(self, name: str) -> Any:
        return getattr(self._all, name)

    def on_start(self, span: Any, parent_context: Any = None) -> None:
        for processor in self._all._span_processors:
            try:
                processor.on_start(span, parent_context=parent_context)
            except Exception as error:
                internal_error(type(processor).__name__, error)

    def _on_ending(self, span: Any) -> None:
        for processor in self._all._span_processors:
            try:
                processor._on_ending(span)
            except Exception as error:
                internal_error(type(processor).__name__, error)

    def on_end(self, span: Any) -> None:
        for processor in self._all._span_processors:
            try:
                processor.on_end(span)
            except Exception as error:
                internal_error(type(processor).__name__, error)


def open_to_interrupts(holder: Any, name: str) -> None:
    """Wrap the span processors of our own tracer or provider, if they are as we know them."""
    processors = getattr(holder, name, None)
    is_in_turn = type(processors).__name__ == "SynchronousMultiSpanProcessor"
    if is_in_turn and hasattr(processors, "_span_processors"):
        setattr(holder, name, _OpenToInterrupts(processors))


@falls_back("an instrumented HTTP or gRPC client may trace our exports", to=None)
def suppress_instrumentation() -> None:
    """Turn other instrumentors off in this thread, for good."""
    context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))


def context_while(span: trace.Span, holds: Callable[[], bool]) -> context.Context:
    """The current context, with `span` as its current span whenever `holds()`."""
    inside = trace.set_span_in_context(span)
    return _Conditional(inside, holds, context.get_current()) if _can_be_conditional() else inside


class _Conditional(context.Context):
    """One of two contexts. This works because the API reads one only by `get` and `copy`."""

    def __init__(
        self, inside: context.Context, holds: Callable[[], bool], otherwise: context.Context
    ) -> None:
        super().__init__(inside)
        self._holds, self._otherwise = holds, otherwise.copy()

    def get(self, key: str, default: Any = None, /) -> Any:
        return super().get(key, default) if self._holds() else self._otherwise.get(key, default)

    def copy(self) -> dict[str, object]:
        return super().copy() if self._holds() else self._otherwise.copy()


@cache
@falls_back("an operation in a generator stays current while its consumer runs", to=False)
def _can_be_conditional() -> bool:
    inside, outside = (context.set_value("key", side, context.Context()) for side in ("in", "out"))
    left = _Conditional(inside, lambda: False, outside)
    derived = context.set_value("other", True, left)
    if {context.get_value("key", left), context.get_value("key", derived)} != {"out"}:
        raise TypeError("a context is read in another way")
    return True
