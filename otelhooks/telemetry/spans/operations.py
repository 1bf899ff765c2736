"""The span of a job or an operation."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context, attach, get_current

from otelhooks.core.blocks import Steps, block
from otelhooks.core.emission import PROGRAM
from otelhooks.core.faults import contained, internal_error
from otelhooks.core.probes import NAME_FIELDS, Carrier, Outcome
from otelhooks.core.results import HookDenied
from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.instruments import Metrics
from otelhooks.telemetry.privacy import sanitise
from otelhooks.telemetry.privacy.capture import Capture
from otelhooks.telemetry.spans import context, genai
from otelhooks.telemetry.spans.ending import end_span, mark_failed

_KINDS = {
    "agent": ("invoke_agent", trace.SpanKind.INTERNAL),
    "llm": ("chat", trace.SpanKind.CLIENT),
    "tool": ("execute_tool", trace.SpanKind.INTERNAL),
    "step": ("step", trace.SpanKind.INTERNAL),
    "job": ("job", trace.SpanKind.CONSUMER),
}


class TracedWork:
    """Implements `core.probes.Work`. It is measured at its end, once hooks have changed it."""

    _span: trace.Span
    _has_ended = False
    _is_ours = True

    def __init__(
        self,
        tracer: trace.Tracer,
        capture: Capture,
        metrics: Metrics,
        kind: str,
        fields: Mapping[str, Any],
        source: str,
        parent: Carrier | None,
        at: int | None,
    ) -> None:
        self._capture = capture
        self._metrics = metrics
        self._source = source
        self._verb, self._span_kind = _KINDS[kind]
        if kind == "llm" and fields.get("operation") == "embeddings":
            self._verb = "embeddings"
        self._left_in: Context | None = None
        name_field = NAME_FIELDS[kind]
        self._subject = capture.field(name_field, fields.get(name_field)) or ""
        self._start(tracer, fields, None if parent is None else context.extract(parent), at)

    def current(self) -> AbstractContextManager[object]:
        return context.Below(self._span)

    @block
    def step(self) -> Steps[None]:
        ours = self._left_in or trace.set_span_in_context(self._span)
        token = attach(ours)
        yield
        if (left_in := get_current()) is not ours:
            self._left_in = left_in
        context.detach(token)

    @contained
    def current_while(self, holds: Callable[[], bool]) -> Callable[[bool], bool]:
        return context.below_while(self._span, holds)

    def end(self, outcome: Outcome, fields: Mapping[str, Any], at: int | None = None) -> None:
        if self._has_ended:
            return
        try:
            self._has_ended = True
            self._report(outcome, fields, at)
        except BaseException as fault:
            if self._is_ours:
                contained(end_span)(self._span, self._metrics.dropped, at)
            internal_error("TracedWork.end", fault)

    def _report(self, outcome: Outcome, fields: Mapping[str, Any], at: int | None) -> None:
        error = fields.get("error")
        attributes = {**self._attributes({**fields, "error": None}), names.OUTCOME: outcome}
        if isinstance(error, HookDenied):
            attributes |= self._capture.decision(error.decision)
        elif outcome == "error" and isinstance(error, BaseException):
            attributes[names.ERROR_TYPE] = sanitise.type_name(error)
        elif outcome == "error":
            attributes[names.ERROR_TYPE] = sanitise.name(fields.get("error_type") or "_OTHER")
        self._end(attributes, error, at)
        if self._verb != "job":
            self._metrics.operation(attributes, self._span)
        elif self._source != PROGRAM:  # The program's own are measured from job_completed.
            self._metrics.job_ran(attributes, self._span)

    def _start(
        self, tracer: trace.Tracer, fields: Mapping[str, Any], above: Context | None, at: int | None
    ) -> None:
        raise NotImplementedError

    def _end(self, attributes: Mapping[str, Any], error: object, at: int | None) -> None:
        raise NotImplementedError

    def _attributes(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        if self._verb in ("job", "step"):
            return {**self._capture.data(fields), names.SOURCE: self._source}
        return {**genai.attributes(self._verb, fields, self._capture), names.SOURCE: self._source}


class OperationSpan(TracedWork):
    """Work with a span of ours."""

    def _start(
        self, tracer: trace.Tracer, fields: Mapping[str, Any], above: Context | None, at: int | None
    ) -> None:
        # Start with the identifying fields, for samplers and in case the span never ends. The rest
        # wait for the hooks' changes.
        known = self._attributes({k: v for k, v in fields.items() if k in genai.IDENTIFYING})
        name = f"{self._verb} {self._subject}".strip()
        self._span = tracer.start_span(name, above, self._span_kind, known, start_time=at)

    def _end(self, attributes: Mapping[str, Any], error: object, at: int | None) -> None:
        if names.ERROR_TYPE in attributes and isinstance(error, BaseException):
            mark_failed(self._span, error, self._capture)
        elif names.ERROR_TYPE in attributes:
            self._span.set_status(trace.StatusCode.ERROR)
        self._span.set_attributes(attributes)
        end_span(self._span, self._metrics.dropped, at)


class SpanElsewhere(TracedWork):
    """Work whose span another instrumentor makes, around ours or inside it.

    If there is no trace yet, a plain span holds theirs, our events and our hooks together in one.
    """

    def _start(
        self, tracer: trace.Tracer, fields: Mapping[str, Any], above: Context | None, at: int | None
    ) -> None:
        self._span = trace.get_current_span(above)
        self._is_ours = not self._span.get_span_context().is_valid
        if self._is_ours:
            name = f"{names.HOLDER_SPAN}{self._subject or self._verb}"
            attributes = {names.SOURCE: self._source}
            self._span = tracer.start_span(name, above, attributes=attributes, start_time=at)

    def _end(self, attributes: Mapping[str, Any], error: object, at: int | None) -> None:
        if self._is_ours:
            end_span(self._span, self._metrics.dropped, at)
