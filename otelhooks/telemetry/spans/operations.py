"""The span of a job or an operation."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from opentelemetry import trace

from otelhooks.core.emission import PROGRAM
from otelhooks.core.faults import contained
from otelhooks.core.probes import NAME_FIELDS, Carrier, Outcome
from otelhooks.core.results import HookDenied
from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.instruments import Metrics
from otelhooks.telemetry.privacy import sanitise
from otelhooks.telemetry.privacy.capture import Capture
from otelhooks.telemetry.spans import context, genai
from otelhooks.telemetry.spans.subscribers import mark_failed

_KINDS = {
    "agent": ("invoke_agent", trace.SpanKind.INTERNAL),
    "llm": ("chat", trace.SpanKind.CLIENT),
    "tool": ("execute_tool", trace.SpanKind.INTERNAL),
    "step": ("step", trace.SpanKind.INTERNAL),
    "job": ("job", trace.SpanKind.CONSUMER),
}


class OperationSpan:
    """Starts with the work, and gets its attributes at the end, once hooks have changed them."""

    def __init__(
        self,
        tracer: trace.Tracer,
        capture: Capture,
        metrics: Metrics,
        kind: str,
        fields: Mapping[str, Any],
        source: str,
        parent: Carrier | None,
    ) -> None:
        self._capture = capture
        self._metrics = metrics
        self._source = source
        self._verb, span_kind = _KINDS[kind]
        name_field = NAME_FIELDS[kind]
        subject = capture.field(name_field, fields.get(name_field))
        # What samplers and a span that never ends can go by. The rest waits for the hooks' changes.
        known = {k: v for k, v in fields.items() if k in genai.IDENTIFYING}
        self._span = tracer.start_span(
            f"{self._verb} {subject or ''}".strip(),
            None if parent is None else context.extract(parent),
            span_kind,
            {**self._attributes(known), names.SOURCE: source},
        )

    def current(self) -> AbstractContextManager[None]:
        return context.below(self._span)

    @contained
    def current_while(self, holds: Callable[[], bool]) -> Callable[[bool], bool]:
        return context.below_while(self._span, holds)

    @contained
    def end(self, outcome: Outcome, fields: Mapping[str, Any], at: int | None = None) -> None:
        span, error = self._span, fields.get("error")
        attributes = {**self._attributes({**fields, "error": None}), names.OUTCOME: outcome}
        if isinstance(error, HookDenied):
            attributes |= self._capture.decision(error.decision)
        elif outcome == "error" and isinstance(error, BaseException):
            attributes[names.ERROR_TYPE] = sanitise.type_name(error)
            mark_failed(span, error, self._capture)
        elif outcome == "error":
            attributes[names.ERROR_TYPE] = sanitise.name(fields.get("error_type") or "_OTHER")
            span.set_status(trace.StatusCode.ERROR)
        span.set_attributes(attributes)
        span.end(at)
        if self._verb != "job":
            self._metrics.operation(attributes, span)
        elif self._source != PROGRAM:  # The program's own are measured from job_completed.
            self._metrics.job_ran(attributes, span)

    def _attributes(self, fields: Mapping[str, Any]) -> dict[str, sanitise.Scalar]:
        if self._verb in ("job", "step"):
            return self._capture.data(fields)
        return genai.attributes(self._verb, fields, self._capture)
