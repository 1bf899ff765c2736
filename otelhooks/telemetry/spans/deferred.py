"""A cheap span for a subscriber, which becomes an SDK span only if the subscriber uses it.

An SDK span checks each attribute and makes four locks, and most subscribers never touch theirs. An
untouched span goes to the same processors, as the finished span that the SDK would have made.
"""

import os
import re
import time
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk import trace as sdk

from otelhooks.core.context import holding
from otelhooks.core.ids import random_id
from otelhooks.runtime.sdk.randomness import chosen_span_id

_CHANGES_SPANS = re.compile(r"OTEL_(TRACES_SAMPLER|SDK_|PYTHON_SDK_|(SPAN_)?ATTRIBUTE_)")


def can_defer() -> bool:
    """Whether spans may be deferred. With a user's sampler or limit, the SDK must see each one."""
    return not any(_CHANGES_SPANS.match(name) and value for name, value in os.environ.items())


class DeferringTracer:
    """Makes deferred spans for `tracer`. It is ours, so no processor needs to see a span start."""

    def __init__(self, tracer: Any) -> None:
        self.tracer = tracer
        self.scope = tracer.start_span("never ended", Context()).instrumentation_scope

    def start_span(self, name: str, context: Any, attributes: Any, start_time: int | None) -> Any:
        """Start a span. `attributes` must be sanitised already, and are shared, not copied."""
        parent = trace.get_current_span(context).get_span_context()
        if parent.is_valid and parent.trace_flags.sampled:
            return _DeferredSpan(self, name, parent, attributes, start_time or time.time_ns())
        return self.tracer.start_span(name, context, attributes=attributes, start_time=start_time)


def _by_the_sdk(method: str) -> Any:
    return lambda self, *args, **kwargs: getattr(self._real(), method)(*args, **kwargs)


class _DeferredSpan(trace.Span):
    """A span that is only its ids and starting values, until something needs the SDK's span.

    `_made` is that span, or the finished one. It is set by `setdefault`, since one thread may use
    the span as another ends it.
    """

    _ids: trace.SpanContext
    _made: Any = None

    def __init__(
        self, by: DeferringTracer, name: str, parent: trace.SpanContext, attributes: Any, at: int
    ) -> None:
        ids = (parent.trace_id, random_id(64), False, parent.trace_flags, parent.trace_state)
        state = vars(self)  # Our `__setattr__` would make the SDK's span.
        state["_began"], state["_ids"] = (by, name, parent, attributes, at), trace.SpanContext(*ids)

    def end_if_untouched(self, more: dict[str, Any], at: int) -> bool:
        """End it with these further attributes. False if the SDK's span has to be ended instead."""
        by, name, parent, attributes, start = self._began
        ended = _Ended(
            *(name, self._ids, parent, by.tracer.resource, attributes | more),
            start_time=start,
            end_time=at,
            instrumentation_scope=by.scope,
        )
        if is_untouched := vars(self).setdefault("_made", ended) is ended:
            by.tracer.span_processor.on_end(ended)
        return is_untouched

    def get_span_context(self) -> trace.SpanContext:
        return self._ids

    def is_recording(self) -> bool:
        return self._made is None or self._made.is_recording()

    set_attribute, set_attributes = _by_the_sdk("set_attribute"), _by_the_sdk("set_attributes")
    add_event, add_link = _by_the_sdk("add_event"), _by_the_sdk("add_link")
    update_name, set_status = _by_the_sdk("update_name"), _by_the_sdk("set_status")
    record_exception, end = _by_the_sdk("record_exception"), _by_the_sdk("end")
    __exit__, __setattr__ = _by_the_sdk("__exit__"), _by_the_sdk("__setattr__")
    __repr__ = _by_the_sdk("__repr__")

    def __getattr__(self, name: str) -> Any:
        """Get from the SDK's span what the API's spans lack, such as `name` and `attributes`."""
        if name.startswith("__"):  # `copy` asks for these on an instance that has no state yet.
            raise AttributeError(name)
        return getattr(self._real(), name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # For isinstance.
        return sdk.Span

    def _real(self) -> Any:
        if self._made is None:
            by, name, parent, attributes, start = self._began
            above = trace.set_span_in_context(trace.NonRecordingSpan(parent))
            with holding(chosen_span_id, self._ids.span_id):
                span = by.tracer.start_span(name, above, attributes=attributes, start_time=start)
            vars(self).setdefault("_made", span)
        return self._made


class _Ended(sdk.ReadableSpan, trace.NonRecordingSpan):  # type: ignore[misc]
    """A finished span that ignores writes, which the subscriber's tasks may still make."""
