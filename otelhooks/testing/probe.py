"""Real telemetry, into lists."""

from typing import Any

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider, sampling

from otelhooks.core.emission import Emission
from otelhooks.core.interrupts import suppress
from otelhooks.core.probes import Outcome
from otelhooks.core.subscriptions import Subscriber
from otelhooks.core.values import snapshot
from otelhooks.patching.proxies import Overlay
from otelhooks.settings import Settings
from otelhooks.telemetry.destinations import Destinations
from otelhooks.telemetry.metrics.totals import Totals
from otelhooks.telemetry.probe import TelemetryProbe
from otelhooks.telemetry.spans.subscribers import SubscriberCall


class CapturingProbe(TelemetryProbe):
    """The real probe on a provider of its own. It also keeps payloads and subscribers' errors."""

    def __init__(self, seen: list[Any], spans: list[ReadableSpan], errors: list[BaseException]):
        class Collect(SpanProcessor):
            def on_end(self, span: ReadableSpan) -> None:
                spans.append(span)

        provider = TracerProvider(sampling.ALWAYS_ON, shutdown_on_exit=False)
        provider.add_span_processor(Collect())
        to = Destinations(provider, None, NoOpMeterProvider())
        super().__init__(to, Settings(events="span", capture="content"), Totals())
        self._seen, self._errors = seen, errors
        self.call = self._call_keeping_errors

    def export(self, emission: Emission) -> None:
        self._seen.append(snapshot(emission.shape.build(emission.final_data(), emission.at)))
        super().export(emission)

    def _call_keeping_errors(
        self, emission: Emission, subscriber: Subscriber, of_library: bool = False
    ) -> Any:
        """Keeps what a subscriber of ours raises, for the test to raise."""
        clock = SubscriberCall.start(self._calls, emission, subscriber, of_library)
        if clock is None or of_library:
            return clock

        def end(
            outcome: Outcome, error: BaseException | None = None, reason: str | None = None
        ) -> None:
            if error is not None:
                with suppress(AttributeError):  # A frozen dataclass takes no note.
                    error.add_note(f"Raised by {subscriber.name}, on {emission.name}")
                self._errors.append(error)
            clock.end(outcome, error, reason)

        return Overlay(clock, end=end)
