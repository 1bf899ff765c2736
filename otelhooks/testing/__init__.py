"""For your own tests: an isolated registry, its events and spans, and its errors raised."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from otelhooks.core import probes
from otelhooks.core.events import require
from otelhooks.core.registry import HookRegistry, default

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

__all__ = ["Captured", "capture"]


class Captured:
    """What has happened so far inside `capture`."""

    def __init__(self) -> None:
        self.registry: HookRegistry = default
        self.events: list[Any] = []
        """A copy of each event's payload, from every registry, in order."""
        self.spans: list[ReadableSpan] = []
        """Those that have ended."""
        self.errors: list[BaseException] = []
        """What subscribers raised. Empty it if you expected that."""

    def named(self, event: str) -> list[Any]:
        """The payloads of one event, by any of its spellings."""
        name = require(event)
        return [payload for payload in self.events if payload.event_name == name]

    def _raise_errors(self) -> None:
        errors, self.errors[:] = list(self.errors), []
        if errors:
            raise (
                errors[0] if len(errors) == 1 else BaseExceptionGroup("Subscribers failed", errors)
            )


@contextmanager
def capture(*, keep_hooks: bool = False) -> Iterator[Captured]:
    """Give the block an empty default registry, or with `keep_hooks` a copy of it.

    Nothing is exported meanwhile. At the end, the registry and telemetry are as they were, and what
    subscribers raised is raised.
    """
    from otelhooks.loading.loader import loader
    from otelhooks.testing.probe import CapturingProbe

    loader.switch_on()
    captured, previous = Captured(), probes.active
    with default._borrowed(keep_hooks):
        probes.active = CapturingProbe(captured.events, captured.spans, captured.errors)
        try:
            yield captured
        finally:
            probes.active = previous
    captured._raise_errors()
