"""The life of telemetry in one process: waiting, begun, forked, flushed, off."""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

from otelhooks.core import probes, teardown, unpatched
from otelhooks.core.faults import contained
from otelhooks.core.unpatched import at_fork
from otelhooks.export import variables
from otelhooks.export.plan import from_variables, make_plan
from otelhooks.runtime import exit_report
from otelhooks.runtime.first_use import UntilFirstUse
from otelhooks.runtime.process import changes, exits, threads
from otelhooks.runtime.process.startup import Startup
from otelhooks.runtime.sdk.global_providers import application_provider
from otelhooks.runtime.sdk.placeholders import placeholders
from otelhooks.runtime.sdk.waiting_room import waiting_room
from otelhooks.settings import Settings
from otelhooks.telemetry.destinations import Destinations
from otelhooks.telemetry.metrics.children import ChildTotals
from otelhooks.telemetry.metrics.totals import Totals
from otelhooks.telemetry.probe import TelemetryProbe

if TYPE_CHECKING:
    from otelhooks.export.providers import OwnProviders
    from otelhooks.runtime.process.sigterm import SigtermHandler

EXIT_TIMEOUT = 30.0


class Session:
    """Turns telemetry on and off, and carries it through forks and every way out of the process.

    Once on, it waits for the first thing to export. Only then does it read the `OTEL_*` variables,
    load the SDK and make most of its changes to the process. A forked child waits anew.
    """

    def __init__(self, notes: exit_report.Notes, print_summary: exit_report.PrintSummary) -> None:
        self._totals = Totals()
        self._last_words = exit_report.LastWords(self._totals, notes, print_summary)
        self._probe: TelemetryProbe | None = None
        self._own: OwnProviders | None = None
        self._inherited: OwnProviders | None = None
        self._sigterm: SigtermHandler | None = None
        self._configured = self._wants_providers = False
        self._startup = Startup(self._use_providers)
        self._resume: Callable[[], object] | None = None
        self._closing, self._beginning = unpatched.RLock(), unpatched.RLock()
        at_fork(after_in_child=self._after_fork)
        exits.AfterAtexit(self._at_exit)

    # Turning on.

    def instrument(self, to: Destinations, settings: Settings) -> None:
        to.logs_work = lambda: self._own is None or self._own.logs_work()
        to.on_provider = self._record_from
        probe = TelemetryProbe(to, settings, self._totals)
        if self._probe is not None:
            probe.placer.take_over(self._probe.placer)
        self._probe, self._last_words.notes_are_due = probe, True
        exits.wrap_exit_calls()
        probes.active = cast(probes.Probe, UntilFirstUse(probe, self._begin))

    def configure(self, settings: Settings, now: bool) -> None:
        """Turn telemetry on.

        With `now`, build any providers at once and raise on a bad variable.
        """
        variables.remember(os.environ)
        if now:
            for signal in variables.SIGNALS:
                application_provider(signal) or from_variables(signal)
        self._configured, self._wants_providers = True, True
        self._last_words.children = ChildTotals(self._totals)
        self.instrument(Destinations(), settings)
        if sigterm := self._sigterm_handler():
            sigterm.prepare()
        else:
            changes.SIGTERM_HANDLER.undo()
        placeholders.wait(self._begin, self._connect)
        if settings.out:
            placeholders.wait_for_own_provider(self._record_the_applications_spans)
        if now or self._own is not None:
            self._connect()

    @contained
    def _begin(self) -> None:
        """At the first thing to export, arrange to flush at any exit and build the providers."""
        with self._beginning:
            exits.flush_before_leaving(self)
            if sigterm := self._sigterm_handler():
                sigterm.take_charge()
        if not self._connect():
            return
        self._wants_providers = False  # If no provider is asked for by now, none will be.
        placeholders.begin()
        if isinstance(probes.active, UntilFirstUse):
            probes.active = self._probe

    def _connect(self) -> bool:
        """Build the providers, if any are asked for. False if that has to be tried again."""
        is_due = self._wants_providers or waiting_room.is_open
        return not is_due or (self._startup.run() and not waiting_room.is_open)

    def _use_providers(self) -> None:
        """The start-up's work. If it fails, the waiting room stays open."""
        probe = self._current_probe()
        if self._wants_providers:
            waiting_room.is_open = True
            out = None if variables.sdk_disabled() else probe.settings.out
            own = self._own or self._build(records=out is not None)
            if own is not None and self._wants_providers:  # We may have shut down meanwhile.
                self._own = own
                if out is not None:
                    with_logs = probe.settings.events in ("log", "both")
                    own.record(out, probe.settings.out_max, with_logs)
                placeholders.use(own.providers)
                probe.to.look_again()
                probe.metrics.rebind()
                self._wants_providers = False
        waiting_room.release(probe.lost)

    def _build(self, records: bool) -> "OwnProviders | None":
        inherited = self._inherited
        lacking = [signal for signal in variables.SIGNALS if not application_provider(signal)]
        plan = inherited.plan if inherited else make_plan(lacking)
        if not (records or any(plan.exporters.values())):
            return None
        from otelhooks.export.providers import OwnProviders
        from otelhooks.export.resources import Identity

        probe = self._current_probe()
        if inherited:
            identity = inherited.identity.for_forked_child(probe.metrics.relay is not None)
        else:
            is_top, is_anonymous = self._last_words.is_top(), probe.settings.capture == "none"
            identity = Identity.of_this_process(is_top, is_anonymous, plan.resources)
        return OwnProviders(plan, self._current_probe, self._totals, identity, inherited)

    @contained
    def _sigterm_handler(self) -> "SigtermHandler | None":
        wanted = self._configured and not self._current_probe().settings.disables("sigterm")
        if wanted and self._sigterm is None and os.name == "posix":
            from otelhooks.runtime.process.sigterm import SigtermHandler

            self._sigterm = SigtermHandler(self)
        return self._sigterm if wanted else None

    @contained
    def _after_fork(self) -> None:
        self._closing, self._beginning = unpatched.RLock(), unpatched.RLock()
        self._startup = Startup(self._use_providers)
        waiting_room.reset()
        self._totals.reset()
        if (probe := self._probe) is None:
            return
        if self._own is not None:
            self._own.disown()
        self._inherited, self._own = self._own or self._inherited, None
        self._wants_providers = self._configured
        placeholders.providers = {}
        probe.reset_after_fork()
        if probes.active is probe:
            probes.active = cast(probes.Probe, UntilFirstUse(probe, self._begin))
        if self._configured:
            placeholders.wait(self._begin, self._connect)
        if self._inherited is not None and self._inherited.records_the_application:
            # Nothing would tell us of the first span on the application's own provider.
            self._connect()

    # Flushing, and turning off.

    def flush(self, timeout: float) -> bool:
        if (probe := self._probe) is None:
            return True
        deadline, theirs = time.monotonic() + timeout, [False]
        if waiting_room.is_open:
            self._startup.run(timeout, is_urgent=True)
        contained(probe.placer.sweep)()
        ours = self._own is None or contained(self._own.flush)(timeout)

        def flush_theirs() -> None:
            theirs[0] = probe.to.flush_the_applications(deadline)

        # The application's providers may wait for one of its greenlets.
        if threads.green_library():
            contained(flush_theirs)()
        else:  # The SDK's own processors ignore their time-out.
            threads.run_within(max(deadline - time.monotonic(), 0.01), flush_theirs)
        return bool(ours) and theirs[0] and not waiting_room.is_open

    def shutdown(self, timeout: float) -> bool:
        return self._finish(timeout, exiting=False)

    def leave(self, timeout: float) -> None:
        """Flush before an exit that skips `atexit`, the application's providers included."""
        with self._closing:  # A second thread waits, or it would end the process in mid-flush.
            probe, deadline = self._probe, time.monotonic() + timeout
            was_on, was_configured = probes.active is not None, self._configured
            self._finish(timeout, exiting=True)
            if probe is not None and was_on:
                self._resume = (
                    partial(self.configure, probe.settings, now=False)
                    if was_configured
                    else partial(self.instrument, probe.to, probe.settings)
                )
                probe.to.flush_the_applications(deadline)

    def leave_at_once(self) -> None:
        if self._own is not None and (unsent := self._own.unsent()):
            exit_report.say_in_passing(unsent)

    @contained
    def stay(self) -> None:
        resume, self._resume = self._resume, None
        if resume is not None:
            resume()

    @contained
    def _at_exit(self) -> None:
        teardown.finish()
        self._last_words.logging_has_shut_down = True
        self._finish(EXIT_TIMEOUT, exiting=True)

    def _finish(self, timeout: float, exiting: bool) -> bool:
        """Flush and turn off. The probe stays on meanwhile, so late events are sent or counted."""
        with self._closing:
            if (probe := self._probe) is None:
                return True
            if waiting_room.is_open:
                began = time.monotonic()
                self._startup.run(timeout / 2, is_urgent=True)
                timeout -= time.monotonic() - began
            own, self._wants_providers = self._own, False
            probe.finish(exiting or probe.to.ours("traces"))
            if never_started := waiting_room.is_open:
                waiting_room.give_up(probe.lost)
            # Once the program has ended, its greenlets must not get another turn.
            sleep = threads.sleep if exiting else time.sleep
            flushed = own is None or bool(contained(own.close)(timeout, sleep))
            probes.active = None
            summarise = self._configured and self._needs_summary(probe, own)
            self._own, self._inherited, self._configured = None, None, False
            placeholders.stop()
            waiting_room.reset()
            if own is not None:
                own.stop_recording_the_application()
            if probe.metrics.relay is not None:
                contained(probe.metrics.relay.write)()
            self._last_words.say(
                probe.settings if summarise else None, own.complaint() if own else ""
            )
            self._totals.reset()
            variables.remember({})
            return flushed and not never_started

    def _needs_summary(self, probe: TelemetryProbe, own: "OwnProviders | None") -> bool:
        """Whether no backend gets the telemetry, so that the user needs the summary."""
        if own is not None:  # Our providers may exist only for the recording.
            return not own.has_backend() and probe.to.ours("traces")
        if variables.has_backend() and not self._totals.points.metrics():
            return False  # There was no event, but the backend would have got one.
        return not (probe.to.any() or variables.sdk_disabled())

    @contained
    def _record_the_applications_spans(self) -> None:
        """Start recording the application's spans: they may be our only sign of some framework."""
        if self._probe is not None:
            self._begin()
            self._probe.to.look_again()

    def _record_from(self, signal: str, provider: object) -> None:
        if self._own is not None:
            self._own.record_from(signal, provider)

    def _current_probe(self) -> TelemetryProbe:
        assert self._probe is not None
        return self._probe
