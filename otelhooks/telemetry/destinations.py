"""The tracer, logger and meter that we write to, and whether anything is behind them."""

import time
from collections.abc import Callable
from typing import Any, Protocol

from opentelemetry import metrics, trace

from otelhooks.core.version import __version__
from otelhooks.runtime.sdk.global_providers import READERS, has_shut_down
from otelhooks.runtime.sdk.logs import logs_api, takes_logs
from otelhooks.runtime.sdk.placeholders import placeholders
from otelhooks.runtime.sdk.randomness import give_own_ids
from otelhooks.runtime.sdk.spans import open_to_interrupts
from otelhooks.runtime.sdk.waiting_room import waiting_room
from otelhooks.telemetry import names
from otelhooks.telemetry.spans.links import hear_span_ends

LOGS_RETRY = 60.0
"""Seconds for which events avoid a log endpoint that has failed."""


class OwnExport(Protocol):
    """The providers that `configure` has built, with their queues and the recording."""

    providers: dict[str, Any]
    deferring_tracer: Any

    def logs_work(self) -> bool:
        """Whether our log endpoint is known to take logs. The first call sends a test request."""

    def record_from(self, signal: str, provider: Any) -> None: ...


class Destinations:
    """Where each signal goes: to the provider that was given, else the application's, else ours.

    The application may set its own at any time, so the answer is looked up on each use.
    """

    def __init__(
        self,
        tracer_provider: trace.TracerProvider | None = None,
        logger_provider: Any = None,
        meter_provider: metrics.MeterProvider | None = None,
        *,
        own: Callable[[], OwnExport | None] = lambda: None,
    ) -> None:
        """`own` gives our providers, which are built later than this, if at all."""
        self._own = own
        is_a_proxy = isinstance(tracer_provider, trace.ProxyTracerProvider)  # For the global one.
        self._given: dict[str, Any] = {
            "traces": None if is_a_proxy else tracer_provider,
            "logs": logger_provider,
            "metrics": meter_provider,
        }
        self._writers: dict[str, Any] = {
            signal: _writer(signal, given) for signal, given in self._given.items()
        }
        self._deferring: Any = None
        """The `DeferringTracer` for subscribers' spans, if the provider is ours and has one."""
        self._no_logs_until = 0.0
        self._seen: dict[str, object] = {}

    @property
    def tracer(self) -> trace.Tracer:
        self.provider("traces")
        tracer: trace.Tracer = self._writers["traces"]
        return tracer

    @property
    def meter(self) -> metrics.Meter:
        self.provider("metrics")
        meter: metrics.Meter = self._writers["metrics"]
        return meter

    def given(self) -> list[Any]:
        """The three providers that this was made with."""
        return list(self._given.values())

    def live_tracer(self, for_subscriber: bool = False) -> trace.Tracer | None:
        """Our tracer, if its spans go anywhere.

        An exit handler may fire an event after the application's provider has shut down.
        """
        provider = self.provider("traces")
        tracer: trace.Tracer = (for_subscriber and self._deferring) or self._writers["traces"]
        if provider is None:  # The API's proxy leads to the waiting room.
            return tracer if waiting_room.is_open else None
        return None if self._deferring is None and has_shut_down("traces", provider) else tracer

    def live_logger(self) -> Any:
        """Our logger, if its records go anywhere."""
        provider = self.provider("logs")
        if self._no_logs_until and time.monotonic() < self._no_logs_until and self.ours("logs"):
            return None
        is_live = takes_logs(provider) and not has_shut_down("logs", provider)
        return self._writers["logs"] if is_live else None

    def traces(self) -> bool:
        return self.live_tracer() is not None

    def logs_may_be_refused(self) -> bool:
        """Whether to put an event in the application's traces, since our logs may be refused.

        By the time that a log is refused, the application may have shut down its traces.
        """
        theirs = self.traces() and not self.ours("traces")
        own = self._own()
        return theirs and self.ours("logs") and own is not None and not own.logs_work()

    def any(self) -> bool:
        """Whether events are meant to go anywhere, so that one that can't is a loss."""
        has_traces = self.provider("traces") is not None
        return waiting_room.is_open or has_traces or takes_logs(self.provider("logs"))

    def ours(self, signal: str) -> bool:
        provider = self.provider(signal)
        return provider is not None and provider is placeholders.providers.get(signal)

    def logs_failed(self) -> None:
        self._no_logs_until = time.monotonic() + LOGS_RETRY

    def flush_the_applications(self, deadline: float) -> bool:
        """Flush the application's providers. Returns whether each has sent what it held."""
        theirs = (self.provider(signal) for signal in self._given if not self.ours(signal))
        flushes = [each.force_flush for each in theirs if hasattr(each, "force_flush")]
        milliseconds = max(int((deadline - time.monotonic()) * 1000), 1)
        return False not in [flush(milliseconds) for flush in flushes]

    def look_again(self) -> None:
        """Treat each provider as new, since our own, or the recording, may have been set up."""
        self._seen.clear()
        for signal in self._given:
            self.provider(signal)

    def provider(self, signal: str) -> Any:
        """Where `signal` goes now. If that has changed, our tracer, logger or meter follows."""
        provider = self._given[signal] or READERS[signal]() or placeholders.providers.get(signal)
        if provider is not self._seen.get(signal):
            self._follow(signal, provider)
        return provider

    def _follow(self, signal: str, provider: Any) -> None:
        own = self._own()
        self._writers[signal] = _writer(signal, provider)
        if signal == "traces":
            if provider is not None:
                hear_span_ends()
            is_ours = own is not None and provider is own.providers.get(signal)
            self._deferring = own.deferring_tracer if own and is_ours else None
        self._seen[signal] = provider
        if own is not None:
            own.record_from(signal, provider)


def _writer(signal: str, provider: Any) -> Any:
    get = {"traces": trace.get_tracer, "logs": logs_api.get_logger, "metrics": metrics.get_meter}
    writer = get[signal](names.SCOPE, __version__, provider)
    if signal == "traces":
        give_own_ids(writer)
        open_to_interrupts(writer, "span_processor")
    return writer
