"""Real telemetry, into lists."""

from typing import Any

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider, sampling

from otelhooks.core.emission import Emission
from otelhooks.core.interrupts import suppress
from otelhooks.core.probes import Outcome
from otelhooks.core.subscriptions import Subscriber
from otelhooks.core.values import snapshot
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

    def export(self, emission: Emission) -> None:
        self._seen.append(snapshot(emission.shape.build(emission.final_data(), emission.at)))
        super().export(emission)

    def call(self, emission: Emission, subscriber: Subscriber) -> SubscriberCall:
        call = _ErrorKeepingCall().start(self._calls, emission, subscriber)
        call.errors = self._errors
        return call


class _ErrorKeepingCall(SubscriberCall):
    """Keeps what the subscriber raised, for the test to raise."""

    errors: list[BaseException]

    def end(
        self, outcome: Outcome, error: BaseException | None = None, reason: str | None = None
    ) -> None:
        if error is not None and not self._has_ended:
            with suppress(AttributeError):  # A frozen dataclass takes no note.
                error.add_note(f"Raised by {self._subscriber.name}, on {self._emission.name}")
            self.errors.append(error)
        super().end(outcome, error, reason)
