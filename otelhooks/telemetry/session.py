"""The life of telemetry in one process: on, forked, flushed, off."""

import atexit
import os
import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from otelhooks.core import probes, teardown
from otelhooks.core.faults import contained, logger, warn_once
from otelhooks.settings import Settings, SettingsError
from otelhooks.telemetry.export import from_environment
from otelhooks.telemetry.export.destinations import Destinations
from otelhooks.telemetry.metrics.totals import Totals
from otelhooks.telemetry.probe import TelemetryProbe
from otelhooks.telemetry.process import exits, sigterm
from otelhooks.telemetry.process.child_totals import ChildTotals
from otelhooks.telemetry.sdk.global_providers import application_provider
from otelhooks.telemetry.sdk.stand_ins import stand_ins

if TYPE_CHECKING:
    from otelhooks.telemetry.export.providers import OwnProviders

EXIT_TIMEOUT = 30.0


class Session:
    """Turns telemetry on and off, and carries it through forks and every way out of the process.

    At the end it sends what is queued, and prints the summary or a warning of what was lost.
    """

    def __init__(
        self,
        notes: Callable[..., Iterable[str]],
        print_summary: Callable[[Totals, Settings, Iterable[str]], None],
        when_imported: sigterm.WhenImported,
    ) -> None:
        """`notes(summary)` supplies lines for the summary, or the few that are worth a warning."""
        self._notes, self._print_summary, self._when_imported = notes, print_summary, when_imported
        self._totals = Totals()
        self._probe: TelemetryProbe | None = None
        self._own: OwnProviders | None = None
        self._children: ChildTotals | None = None
        self._configured = self._reported = False
        self._resume: Callable[[], object] = lambda: None
        self._closing = threading.RLock()
        atexit.register(self._at_exit)
        exits.flush_before_leaving(self._at_hard_exit, contained(lambda: self._resume()))
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def instrument(self, to: Destinations, settings: Settings) -> None:
        to.logs_work = lambda: self._own is None or self._own.logs_work()
        to.on_provider = self._record_from
        probe = TelemetryProbe(to, settings, self._totals)
        if self._probe is not None:
            probe.placer.take_over(self._probe.placer)
        probes.active = self._probe = probe
        self._reported = False

    def uninstrument(self) -> None:
        probes.active = None

    def configure(self, settings: Settings, strict: bool) -> None:
        out = None if from_environment.sdk_disabled() else settings.out
        if self._own is None:
            wanted = {
                signal: self._exporters(signal, strict) for signal in from_environment.SIGNALS
            }
            if out or any(wanted.values()):
                from otelhooks.telemetry.export.providers import OwnProviders

                self._own = OwnProviders(wanted, self._current_probe, self._totals)
        if self._own is not None:
            if out:
                self._own.record(out, logs=settings.events in ("log", "both"))
            stand_ins.use(self._own.providers)
        if self._children is None:
            self._children = ChildTotals(self._totals)
            if hasattr(os, "register_at_fork") and not settings.disables("sigterm"):
                sigterm.SigtermHandler(self._at_hard_exit).install(self._when_imported)
        self._configured = True
        self.instrument(Destinations(), settings)

    def shutdown(self, timeout: float, exiting: bool = False) -> bool:
        with self._closing:
            probe, own, configured = self._probe, self._own, self._configured
            if probe is None:
                return True
            probes.active = None
            probe.finish(exiting or probe.to.ours("traces"))
            flushed = own is None or bool(contained(own.close)(timeout))
            summarise = configured and self._is_unseen(probe, own)
            self._own, self._configured = None, False
            stand_ins.use({})
            if self._children is None or self._children.is_top():
                self._report(probe, own, summarise)
            elif not self._children.hand_in():
                _warn_of_losses(self._totals, own)
            self._totals.reset()
            return flushed

    @contained
    def _at_exit(self) -> None:
        teardown.finish()
        if self._probe is not None:
            self._probe.to.exiting()
        with exits.at_exit():
            self.shutdown(EXIT_TIMEOUT, exiting=True)

    @contained
    def _at_hard_exit(self, timeout: float) -> None:
        """No exit handler will run, so the application's providers won't flush by themselves."""
        with self._closing:  # A second thread waits, or it would end the process in mid-flush.
            probe, configured = probes.active, self._configured
            self._resume = lambda: None
            self.shutdown(timeout, exiting=True)
            if isinstance(probe, TelemetryProbe):
                again = partial(self.configure, probe.settings, strict=False)
                self._resume = (
                    again if configured else partial(self.instrument, probe.to, probe.settings)
                )
                probe.to.flush()

    @contained
    def _after_fork(self) -> None:
        self._closing = threading.RLock()
        self._totals.reset()
        if self._own is not None:
            self._own = self._own.forked()
            stand_ins.use(self._own.providers)
        if self._probe is not None:
            self._probe.reset_after_fork()

    @contained
    def _report(self, probe: TelemetryProbe, own: "OwnProviders | None", summarise: bool) -> None:
        if self._children is not None:
            self._children.collect()
        # After an earlier `shutdown`, the notes have been given. Report only new losses.
        notes = () if self._reported else self._notes(summary=summarise)
        self._reported = True
        if summarise:
            self._print_summary(self._totals, probe.settings, notes)
            return
        for note in notes:
            logger.warning("otelhooks: %s", note)
        _warn_of_losses(self._totals, own)

    def _is_unseen(self, probe: TelemetryProbe, own: "OwnProviders | None") -> bool:
        """Whether no backend gets the telemetry, so that the user needs the summary."""
        if own is not None:  # It may be there only to record.
            return not any(own.exporters.values()) and probe.to.ours("traces")
        return not probe.to.any() and not from_environment.sdk_disabled()

    def _record_from(self, signal: str, provider: object) -> None:
        if self._own is not None:
            self._own.record_from(signal, provider)

    def _current_probe(self) -> TelemetryProbe:
        assert self._probe is not None
        return self._probe

    def _exporters(self, signal: str, strict: bool) -> list[object]:
        if application_provider(signal) is not None:
            return []
        try:
            return [entry.load() for entry in from_environment.exporter_entry_points(signal)]
        except SettingsError as error:
            if strict:
                raise
            warn_once(str(error), "otelhooks: %s (ignored)", error)
            return []


def _warn_of_losses(totals: Totals, own: "OwnProviders | None") -> None:
    if lost := [
        f"{count:,} {item}{'' if count == 1 else 's'} ({reason})"
        for (item, reason), count in totals.drops().most_common()
        if reason != "unsampled" and item not in ("delivery", "error")
    ]:
        why = f" The exporter said: {said}" if (said := own and own.complaint()) else ""
        logger.warning("otelhooks: not exported: %s.%s", ", ".join(lost), why)
