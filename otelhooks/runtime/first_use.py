"""The probe that is in place until there is something to export."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from otelhooks.core.probes import Carrier
from otelhooks.telemetry.probe import TelemetryProbe


class UntilFirstUse:
    """Calls `begin`, and then passes the call on to the real probe."""

    def __init__(self, probe: TelemetryProbe, begin: Callable[[], object]) -> None:
        self._probe, self._begin = probe, begin

    def __getattr__(self, name: str) -> Any:
        self._begin()
        return getattr(self._probe, name)

    # These export nothing.

    def hides_topic(self, source: str, topic: str | int) -> bool:
        return self._probe.hides_topic(source, topic)

    def carrier(self) -> Carrier | None:
        return self._probe.carrier()

    def below(self, parent: Carrier) -> AbstractContextManager[object] | None:
        return self._probe.below(parent)
