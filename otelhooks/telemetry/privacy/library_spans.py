"""Keeps content out of the spans that agent libraries make only because we installed a provider."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry.sdk.trace import Event, ReadableSpan, SpanProcessor
from opentelemetry.trace import Status

from otelhooks.core.faults import contained
from otelhooks.telemetry import names
from otelhooks.telemetry.sdk.instrumentors import AGENT_LIBRARIES

# What is known to be harmless is listed, since each release of a library may add more content.
_HARMLESS = re.compile(
    r"(^|[._])(name|id|type|kind|model|provider|system|status|code|method|version|address"
    r"|transport|finish_reasons?|(start|end)_time)$"
)


class Screen(SpanProcessor):
    """Passes spans on to `inner`: the application's as they are, and a library's screened."""

    def __init__(self, inner: SpanProcessor, lets_content_out: Callable[[], bool]) -> None:
        self._inner, self._lets_content_out = inner, lets_content_out

    @contained
    def on_end(self, span: ReadableSpan) -> None:
        scope = span.instrumentation_scope
        is_a_librarys = (
            scope is not None and scope.name != names.SCOPE and AGENT_LIBRARIES.match(scope.name)
        )
        self._inner.on_end(
            _screened(span) if is_a_librarys and not self._lets_content_out() else span
        )

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self._inner.force_flush(timeout_millis)


def _screened(span: ReadableSpan) -> ReadableSpan:
    return ReadableSpan(
        span.name,
        span.context,
        span.parent,
        span.resource,
        _harmless(span.attributes),
        [event if _is_ours(event) else _without_content(event) for event in span.events],
        span.links,
        span.kind,
        status=Status(span.status.status_code),  # Its description quotes an exception.
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )


def _is_ours(event: Event) -> bool:
    return event.name.startswith(names.EVENT_PREFIX)


def _without_content(event: Event) -> Event:
    return Event(event.name, _harmless(event.attributes), event.timestamp)


def _harmless(attributes: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        key: value
        for key, value in (attributes or {}).items()
        if isinstance(value, int | float) or _HARMLESS.search(key)
    }
