"""Keeps content out of the spans that agent libraries make only because we installed a provider."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry.sdk.trace import Event, ReadableSpan, SpanProcessor
from opentelemetry.trace import Link, Status

from otelhooks.core.faults import contained
from otelhooks.runtime.sdk.instrumentors import AGENT_LIBRARIES
from otelhooks.telemetry import names
from otelhooks.telemetry.privacy import anonymity

# What is known to be harmless is listed, since each release of a library may add more content.
_HARMLESS = re.compile(
    r"(^|[._])(name|id|type|kind|model|provider|system|status|code|method|version|address"
    r"|transport|finish_reasons?|(start|end)_time)$"
)
_AN_ADDRESS = re.compile(r" \w+://.*")
"""In a span's name, as in MCP's `resources/read file:///home/ann/notes`."""


class Screen(SpanProcessor):
    """Passes spans on to `inner`: the application's as they are, and a library's screened."""

    def __init__(self, inner: SpanProcessor, level: Callable[[], str]) -> None:
        """`level` gives the `capture` that holds for libraries' spans."""
        self._inner, self._level = inner, level

    @contained
    def on_end(self, span: ReadableSpan) -> None:
        scope = span.instrumentation_scope
        is_from_a_library = (
            scope is not None and scope.name != names.SCOPE and AGENT_LIBRARIES.match(scope.name)
        )
        level = self._level() if is_from_a_library else "content"
        self._inner.on_end(span if level == "content" else _screened(span, level == "none"))

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self._inner.force_flush(timeout_millis)


def _screened(span: ReadableSpan, is_anonymous: bool) -> ReadableSpan:
    def harmless(attributes: Mapping[str, Any] | None) -> dict[str, Any]:
        pairs = (attributes or {}).items()
        if is_anonymous:
            return {k: v for k, v in pairs if anonymity.LIBRARY_ATTRIBUTES.fullmatch(k)}
        return {k: v for k, v in pairs if isinstance(v, int | float) or _HARMLESS.search(k)}

    return ReadableSpan(
        _AN_ADDRESS.sub("", span.name) if is_anonymous else span.name,
        span.context,
        span.parent,
        span.resource,
        harmless(span.attributes),
        [
            each if _is_ours(each) else Event(each.name, harmless(each.attributes), each.timestamp)
            for each in span.events
        ],
        [Link(each.context, harmless(each.attributes)) for each in span.links],
        span.kind,
        status=Status(span.status.status_code),  # Its description quotes an exception.
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )


def _is_ours(event: Event) -> bool:
    return event.name.startswith(names.EVENT_PREFIX)
