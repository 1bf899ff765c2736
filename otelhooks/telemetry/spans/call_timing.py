"""What all subscriber calls share: the settings, the watcher, and the way to a span."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

from opentelemetry import trace

from otelhooks.core.emission import Emission
from otelhooks.core.faults import warn_once
from otelhooks.core.subscriptions import Subscriber
from otelhooks.runtime.process.threads import green_library
from otelhooks.runtime.sdk.spans import unsampling
from otelhooks.settings import Settings
from otelhooks.telemetry import names
from otelhooks.telemetry.destinations import Destinations
from otelhooks.telemetry.metrics.instruments import Metrics
from otelhooks.telemetry.metrics.totals import MAX_NAMES, SlowCall
from otelhooks.telemetry.privacy import anonymity, sanitise
from otelhooks.telemetry.privacy.capture import Capture
from otelhooks.telemetry.privacy.sanitise import Scalar
from otelhooks.telemetry.slow_calls.backlog_blame import BacklogBlame
from otelhooks.telemetry.slow_calls.watcher import Watcher

LIVE_CALLS = 20
"""How many calls get a span from their start after a slow one, to catch the next in detail."""


class CallTiming:
    """The settings, the watcher and the metrics that all subscriber calls share."""

    follows_slow_calls = True
    """Whether a slow call is followed by `LIVE_CALLS`, whose spans are current while they run."""

    def __init__(
        self,
        to: Destinations,
        settings: Settings,
        capture: Capture,
        metrics: Metrics,
        disabled: Mapping[str, bool],
    ) -> None:
        self.to = to
        self._disabled = disabled
        self.enabled: set[str] = set()
        """The names that `is_enabled` has let through. To look here first is quicker."""
        self.settings = settings
        mode = settings.handler_spans
        self.mode = "all" if mode == "auto" else mode
        """Which calls get a span: all, slow or off."""
        self.frequent_mode = "slow" if mode == "auto" else mode
        """The same, for the calls of a frequent event."""
        self.shows_stacks = settings.capture != "none"
        self.slow_seconds = settings.slow_ms / 1000
        self.capture = capture
        self.metrics = metrics
        self.watcher = Watcher(self.slow_seconds)
        self.backlog = BacklogBlame(self.slow_seconds)
        self._identity = lru_cache(maxsize=4096)(partial(_identity, settings))
        self.live_calls: dict[Subscriber, int] = {}
        """For each subscriber that was slow lately, how many of its `LIVE_CALLS` are left."""

    def wake_the_watcher(self) -> None:
        self.to.provider("traces")  # If there is a new one, we hear its spans end from now on.
        self.watcher.wake()

    def mode_of(self, emission: Emission) -> str:
        return self.frequent_mode if emission.policy.is_frequent else self.mode

    def is_enabled(self, event: str, subscriber: str) -> bool:
        if self._disabled[event] or self._disabled[subscriber]:
            return False
        if len(self.enabled) < MAX_NAMES:
            self.enabled |= {event, subscriber}
        return True

    def spend_live_call(self, subscriber: Subscriber) -> bool:
        left = self.live_calls.pop(subscriber, 0)
        if left > 1:
            self.live_calls[subscriber] = left - 1
        return left > 0

    def follow(self, subscriber: Subscriber) -> None:
        """Trace its next calls as they run, since one was slow."""
        if self.follows_slow_calls and len(self.live_calls) < MAX_NAMES:
            self.live_calls[subscriber] = LIVE_CALLS

    def start_span(
        self,
        prefix: str,
        subscriber: Subscriber,
        event: str,
        above: Any,
        start: int | None = None,
        keep: bool = False,
    ) -> trace.Span | None:
        """With `keep`, the span is exported even if the sampler has left its trace out."""
        if (tracer := self.to.live_tracer(for_subscriber=not keep)) is None:
            return None
        tracer = unsampling(tracer) if keep else tracer
        name, attributes = self._identity(prefix, subscriber, event)
        return tracer.start_span(name, above, attributes=attributes, start_time=start)

    def note_slow(self, subscriber: Subscriber, call: SlowCall) -> None:
        """Keep a slow call for the summary at exit."""
        if library := green_library():
            message = "otelhooks: under %s, a slow subscriber is timed but its stack isn't sampled"
            warn_once(library, message, library)
        location = anonymity.place(subscriber.location(), self.settings)
        self.metrics.totals.slow((sanitise.name(subscriber.name), sanitise.text(location)), call)


def _identity(
    settings: Settings, prefix: str, subscriber: Subscriber, event: str
) -> tuple[str, dict[str, Scalar]]:
    name = sanitise.name(subscriber.name)
    attributes: dict[str, Scalar] = {
        names.EVENT: sanitise.name(event),
        names.SUBSCRIBER: name,
        names.CODE_FUNCTION: sanitise.name(subscriber.function),
    }
    if subscriber.file is not None and subscriber.line is not None:
        attributes[names.CODE_FILE] = sanitise.text(anonymity.place(subscriber.file, settings))
        attributes[names.CODE_LINE] = subscriber.line
    if subscriber.plugin is not None:
        attributes[names.PLUGIN_LABEL] = sanitise.name(subscriber.plugin)
        attributes[names.PLUGIN_VERSION] = sanitise.name(subscriber.version)
    return prefix + name, attributes
