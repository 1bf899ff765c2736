"""The probe that reports the pipeline's events and calls to OpenTelemetry."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import Context
from types import MethodType
from typing import Any

from opentelemetry import trace
from opentelemetry.context import attach, get_current

from otelhooks.core import events
from otelhooks.core.emission import Emission
from otelhooks.core.faults import contained, internal_error, warn_once
from otelhooks.core.interrupts import is_interrupt, let_through
from otelhooks.core.probes import Carrier, Clock
from otelhooks.runtime.sdk.placeholders import placeholders
from otelhooks.settings import Settings
from otelhooks.telemetry import names
from otelhooks.telemetry.destinations import Destinations
from otelhooks.telemetry.memo import Memo
from otelhooks.telemetry.metrics.instruments import Metrics
from otelhooks.telemetry.metrics.totals import Totals
from otelhooks.telemetry.privacy import sanitise
from otelhooks.telemetry.privacy.capture import Capture
from otelhooks.telemetry.reentry import is_inside_the_sdk
from otelhooks.telemetry.spans import context
from otelhooks.telemetry.spans.call_timing import CallTiming
from otelhooks.telemetry.spans.ending import end_span
from otelhooks.telemetry.spans.events import EventPlacer, ExportedEvent
from otelhooks.telemetry.spans.operations import OperationSpan, SpanElsewhere, TracedWork
from otelhooks.telemetry.spans.subscribers import SubscriberCall

_LOST_ITEM = {"too_deep": "event", "reentered": "event", "internal_error": "error"}
_exported_name = Memo(sanitise.name)


class TelemetryProbe:
    """Implements `core.probes.Probe`, for one set of settings and destinations.

    Its methods are `contained`, so that a fault in telemetry is counted and never raised. Those
    that run for every event or subscriber do the same by hand, which is quicker.
    """

    def __init__(self, to: Destinations, settings: Settings, totals: Totals) -> None:
        self.to = to
        self.settings = settings
        self.metrics = Metrics(to, totals, settings)
        self.placer = EventPlacer(to, settings.events, self.lost)
        self._capture = Capture(settings)
        self._on_spans = Capture(settings, "span")
        synonyms = {events.lookup(name) for name in settings.disable}
        self._disabled = Memo(lambda name: name in synonyms or settings.disables(name))
        self._calls = CallTiming(to, settings, self._capture, self.metrics, self._disabled)
        self.call: Callable[..., Clock | None] = MethodType(SubscriberCall.start, self._calls)
        """This is `Probe.call`. A method here would add a frame to each subscriber call."""

    def open(self, emission: Emission, heard: bool) -> None:
        emission.is_outside_the_sdk = not is_inside_the_sdk(ours=4)  # As far up as `fire_hook`.
        is_heard = heard or emission.policy.heard_elsewhere
        if is_heard and self._calls.mode_of(emission) == "all":
            self._give_a_parent(emission)

    @contained
    def _give_a_parent(self, emission: Emission) -> None:
        """Start an `emit` span if none is current, so that the subscribers share one trace."""
        if self._disabled[emission.name] or trace.get_current_span().get_span_context().is_valid:
            return
        if (tracer := self.to.live_tracer()) is not None:
            name = _exported_name[emission.name]
            span = tracer.start_span(
                names.EMIT_SPAN + name, attributes={names.EVENT: name}, start_time=emission.at
            )
            emission.trace = trace.set_span_in_context(span)

    def export(self, emission: Emission) -> None:
        try:
            if self._disabled[emission.name]:
                return
            name = _exported_name[emission.name]
            data = emission.final_data() if emission.policy.decides else emission.data
            attributes = self._capture.data(data, emission.policy.programs_own_data)
            attributes[names.EVENT], attributes[names.SOURCE] = name, emission.source
            if emission.decision is not None:
                attributes |= self._capture.decision(emission.decision)
            record = ExportedEvent(name, attributes, emission.at)
            self.placer.record(record, emission.trace, emission.is_outside_the_sdk)
            self.metrics.event(emission, data, attributes)
        except BaseException as fault:
            if is_interrupt(fault):
                self.lost("event", "interrupted", 1)
            internal_error("TelemetryProbe.export", fault)

    def count(self, emission: Emission) -> None:
        try:
            if not self._disabled[emission.name]:
                self.metrics.count(emission)
        except Exception as fault:
            internal_error("TelemetryProbe.count", fault)

    def close(self, emission: Emission) -> None:
        try:
            if emission.trace is not None:
                span = trace.get_current_span(emission.trace)
                end_span(span, self.lost, None, emission.is_outside_the_sdk)
        except Exception as fault:
            internal_error("TelemetryProbe.close", fault)

    @contained
    def work(
        self,
        kind: str,
        fields: Mapping[str, Any],
        source: str,
        parent: Carrier | None = None,
        *,
        has_span: bool = True,
        at: int | None = None,
    ) -> TracedWork:
        work = OperationSpan if has_span else SpanElsewhere
        return work(self.to.tracer, self._on_spans, self.metrics, kind, fields, source, parent, at)

    @contained
    def carrier(self) -> Carrier:
        return context.inject()

    @contained
    def below(self, parent: Carrier) -> AbstractContextManager[object]:
        return context.Below(trace.get_current_span(context.extract(parent)))

    @contained
    def put_back(self, before: Context) -> None:
        attach(before.copy().run(get_current))

    @contained
    def settle(self) -> None:
        attach(trace.set_span_in_context(trace.get_current_span()))

    def short_lived_forks(self) -> AbstractContextManager[object]:
        return self.metrics.short_lived_forks()

    def hears_libraries(self) -> bool:
        return placeholders.provider("traces") is not None

    def exports_answers(self) -> bool:
        fields = ("response", "reasoning", "tool_calls", "tool_output")
        return any(each.opens(name) for each in (self._capture, self._on_spans) for name in fields)

    def hides_topic(self, source: str, topic: str | int) -> bool:
        if self.settings.capture != "none" or self._capture.opens("topic"):
            return False
        # Under another name, a disabled event would be exported after all.
        return not self._disabled[f"{source}.{topic}"]

    def capture_for_libraries(self) -> str:
        """`content` only if spans may have prompts, arguments and results, all unredacted."""
        wanted = ("messages", "response", "tool_input", "tool_output")
        if self.settings.redact is None and all(map(self._on_spans.opens, wanted)):
            return "content"
        return "none" if self.settings.capture == "none" else "metadata"

    def reset_after_fork(self) -> None:
        """What is open, counted or running belongs to the parent."""
        self.placer.reset_after_fork()
        self.metrics.reset_after_fork()
        self._calls.watcher.reset_after_fork()

    def running_calls(self) -> list[SubscriberCall]:
        """The subscriber calls whose clocks are running."""
        return list(self._calls.watcher.running.copy().values())

    @contained
    def finish(self, open_spans_are_lost: bool) -> None:
        """Telemetry is shutting down: report calls that still run, and resend stranded events."""
        for call in self.running_calls():
            call.unfinished()
        self.placer.finish(open_spans_are_lost)

    def dropped(self, reason: str, count: int = 1) -> None:
        self.lost(_LOST_ITEM.get(reason, "delivery"), reason, count)

    @contained
    def unguarded(self, event: str, reason: str) -> None:
        self.metrics.unguarded.record(1, event, reason)

    def lost(self, item: str, reason: str, count: int) -> None:
        try:
            self.metrics.dropped(item, reason, count)
        except Exception as error:  # Not `contained`, which would come back here to count it.
            let_through(error)
            warn_once("dropped", "otelhooks: the meter failed to count a drop", error=error)
