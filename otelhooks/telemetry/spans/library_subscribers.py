"""One call of a library's own subscriber, which is judged by its own time."""

from collections.abc import Callable
from time import perf_counter

from opentelemetry import trace

from otelhooks.core.faults import contained, warn_once
from otelhooks.core.probes import Outcome
from otelhooks.telemetry import names
from otelhooks.telemetry.privacy.sanitise import Scalar
from otelhooks.telemetry.spans import context
from otelhooks.telemetry.spans.subscribers import SubscriberCall


class LibrarySubscriberCall(SubscriberCall):
    """Implements `core.probes.LibrarySubscriberCall`."""

    fails_open = False

    _any_thread = True
    _undo: Callable[[bool], bool] | None = None

    @contained
    def step_aside(self) -> None:
        undo, self._undo = self._undo, None
        if undo is not None:
            undo(False)

    def pause(self) -> None:
        """Stop the clock.

        Pauses may overlap, as when middleware calls its handler twice at once.
        """
        if not self._pauses:
            self._paused_at = perf_counter()
            self._shared.watcher.running.discard(self)
        self._pauses += 1

    def resume(self) -> None:
        self._pauses -= 1
        if not (self._pauses or self._has_ended):
            self._skip_the_pause()
            watcher = self._shared.watcher
            watcher.running.add(self)
            if watcher.is_idle:
                watcher.wake()

    def end(
        self, outcome: Outcome, error: BaseException | None = None, reason: str | None = None
    ) -> None:
        if self._pauses:
            self._skip_the_pause()
        super().end(outcome, error, reason)

    def _skip_the_pause(self) -> None:
        """Move `started` on by the pause, so that the time since then is the subscriber's own."""
        paused_at, self._paused_at = self._paused_at, perf_counter()
        seconds = self._paused_at - paused_at
        self.started += seconds
        self._paused_seconds += seconds

    def _enter(self, span: trace.Span) -> None:
        """Make `span` current until `step_aside`, without undoing what the subscriber attaches.

        A tracing callback may make a span of its own current, and mean that to last.
        """
        self._undo = context.below_while(span, lambda: self._undo is not None)

    def _leave(self, seconds: float, outcome: Outcome) -> dict[str, Scalar]:
        self.step_aside()
        found: dict[str, Scalar] = {}
        if self._paused_seconds:
            found[names.OWN_MS] = round(seconds * 1000, 3)
        if self.fails_open and outcome == "error":
            found[names.FAILED_OPEN] = True
            message = "otelhooks: the guard %s crashed on %s, and the library went ahead without it"
            warn_once(self._subscriber, message, self._subscriber.name, self._emission.name)
        return found
