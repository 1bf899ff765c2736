"""The span of a job."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from opentelemetry import context, propagate, trace

from otelhooks.core.faults import contained
from otelhooks.core.probes import Carrier, Outcome
from otelhooks.telemetry import names, sanitise
from otelhooks.telemetry.calls import mark_failed
from otelhooks.telemetry.capture import Capture
from otelhooks.telemetry.metrics import Metrics


class Work:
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
        above = None if parent is None else propagate.extract(parent, context.Context())
        self._span = tracer.start_span(
            f"{kind} {capture.field('job_name', fields.get('job_name')) or ''}".strip(),
            above,
            trace.SpanKind.CONSUMER,
            {names.SOURCE: source},
        )
        self._context = trace.set_span_in_context(self._span, above)

    def current(self) -> AbstractContextManager[None]:
        return attached(self._context)

    @contained
    def end(self, outcome: Outcome, fields: Mapping[str, Any], at: int | None = None) -> None:
        span = self._span
        exported = self._capture.data(fields, own=False)
        span.set_attributes({**exported, names.OUTCOME: outcome})
        self._metrics.job_ran(exported, self._context)
        error = fields.get("error")
        if outcome == "error" and isinstance(error, BaseException):
            mark_failed(span, error, self._capture)
        elif outcome == "error":
            span.set_attribute(
                names.ERROR_TYPE, sanitise.name(fields.get("error_type") or "_OTHER")
            )
            span.set_status(trace.StatusCode.ERROR)
        span.end(at)


@contextmanager
def attached(current: context.Context) -> Iterator[None]:
    token = context.attach(current)
    try:
        yield
    finally:
        context.detach(token)
