"""Turns telemetry on and off, and carries it through forks and every way out of the process."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from enum import Enum, auto
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from otelhooks.core import probes, teardown, unpatched
from otelhooks.core.faults import contained
from otelhooks.core.unpatched import at_fork
from otelhooks.export import variables
from otelhooks.export.plan import Plan, from_variables, plan_from_variables
from otelhooks.runtime.exit_report import ExitReport, warn_without_waiting
from otelhooks.runtime.process import changes, exits, threads
from otelhooks.runtime.process.startup import Startup
from otelhooks.runtime.sdk.global_providers import application_provider
from otelhooks.runtime.sdk.placeholders import placeholders
from otelhooks.runtime.sdk.waiting_room import waiting_room
from otelhooks.settings import Settings
from otelhooks.telemetry.destinations import Destinations
from otelhooks.telemetry.metrics.instruments import OPERATION_METRICS
from otelhooks.telemetry.metrics.totals import Totals
from otelhooks.telemetry.probe import TelemetryProbe

if TYPE_CHECKING:
    from otelhooks.export.providers import OwnProviders
    from otelhooks.runtime.process.sigterm import SigtermHandler

EXIT_TIMEOUT = 30.0


class SessionState(Enum):
    """Where a session stands. These are all its transitions:

    any               configure                                 WAITING
    any but WAITING   instrument                                READY
    WAITING           our providers are built                   READY
    WAITING, READY    first use: there is something to export   RUNNING
    any               shutdown, or the process is ending        CLOSING, and then OFF
    any but OFF       a fork, in the child                      WAITING if configured, else READY
    """

    OFF = auto()
    WAITING = auto()
    """Our providers are yet to be built. Until then the SDK is not loaded."""
    READY = auto()
    """There is nothing left to build, and as yet nothing to flush."""
    RUNNING = auto()
    """Events go straight to the probe, and every way out of the process flushes them."""
    CLOSING = auto()
    """The last flush is under way. The probe is still on, so late events are sent or counted."""


class Session:
    """The life of telemetry in one process. Most changes to the process wait for its first use."""

    def __init__(self) -> None:
        self.state = SessionState.OFF
        self._is_configured = False
        """Whether `configure` turned it on, so that we export. After `instrument` we don't."""
        self._totals = Totals()
        self._report = ExitReport(self._totals)
        self._probe: TelemetryProbe | None = None
        self._own: OwnProviders | None = None
        self._inherited: OwnProviders | None = None
        """In a forked child: the parent's providers, from which it builds its own."""
        self._sigterm: SigtermHandler | None = None
        self._resume: Callable[[], object] | None = None
        """Turns telemetry on again, should the process survive `leave`."""
        self._make_locks()
        at_fork(after_in_child=self._after_fork)
        exits.AfterAtexit(self._at_exit)

    def _make_locks(self) -> None:
        self._closing, self._beginning = unpatched.RLock(), unpatched.RLock()
        self._startup = Startup(self._use_providers)

    def _move(self, to: SessionState, *, only_from: Sequence[SessionState]) -> None:
        if self.state in only_from:
            self.state = to

    # Turning on.

    def instrument(self, providers: Sequence[Any], settings: Settings) -> None:
        """Write to these providers of traces, logs and metrics. None means the global one."""
        to = Destinations(*providers, own=lambda: self._own)
        probe = TelemetryProbe(to, settings, self._totals)
        if self._probe is not None:
            probe.placer.take_over(self._probe.placer)
            self._probe.metrics.link.redirect(to)
        self._probe = probe
        self._report.start_anew()
        if self.state is not SessionState.WAITING:
            self.state = SessionState.READY
        exits.wrap_exit_calls()
        probes.active = cast(probes.Probe, _UntilFirstUse(probe, self._begin))

    def configure(self, settings: Settings, now: bool) -> None:
        """Export to what the variables say. With `now`, start at once and raise on a bad one."""
        variables.remember(os.environ)
        if now:
            for signal in _signals_without_a_provider():
                from_variables(signal)
        self._is_configured, self.state = True, SessionState.WAITING
        self._report.include_children()
        self.instrument((), settings)
        if sigterm := self._sigterm_handler():
            sigterm.prepare()
        else:
            changes.SIGTERM_HANDLER.undo()
        placeholders.wait(self._begin, self._connect, OPERATION_METRICS)
        if settings.out:
            placeholders.wait_for_own_provider(self._record_the_applications_spans)
        if now or self._own is not None:
            self._connect()

    @contained
    def _begin(self) -> None:
        """At first use, arrange to flush at any exit, and build the providers."""
        with self._beginning:
            exits.flush_before_leaving(self)
            if sigterm := self._sigterm_handler():
                sigterm.take_charge()
        if not self._connect():
            return
        # If it is still waiting, no provider has been asked for, and none will be.
        self._move(SessionState.RUNNING, only_from=(SessionState.WAITING, SessionState.READY))
        placeholders.begin()
        if isinstance(probes.active, _UntilFirstUse):
            probes.active = self._probe

    def _connect(self) -> bool:
        """Build the providers, if any are asked for. False if that has to be tried again."""
        is_due = self.state is SessionState.WAITING or waiting_room.is_open
        return not is_due or (self._startup.run() and not waiting_room.is_open)

    def _use_providers(self) -> None:
        """The work of the start-up thread. If it fails, the waiting room stays open."""
        probe = self._current_probe()
        if self.state is SessionState.WAITING:
            waiting_room.is_open = True
            out = None if variables.sdk_disabled() else probe.settings.out
            own = self._own or self._build(records=out is not None)
            if own is not None and self.state is SessionState.WAITING:  # Not shut down meanwhile.
                self._own = own
                if out is not None:
                    with_logs = probe.settings.events in ("log", "both")
                    own.record(out, probe.settings.out_max, with_logs)
                placeholders.use(own.providers)
                probe.to.look_again()
                probe.metrics.link.rebind()
                self._move(SessionState.READY, only_from=(SessionState.WAITING,))
        waiting_room.release(probe.lost)

    def _build(self, records: bool) -> "OwnProviders | None":
        inherited = self._inherited
        plan = inherited.plan if inherited else _plan()
        if not (records or any(plan.exporters.values())):
            return None
        from otelhooks.export.providers import OwnProviders
        from otelhooks.export.resources import Identity

        probe = self._current_probe()
        if inherited:
            identity = inherited.identity.for_forked_child(probe.metrics.link.relay is not None)
        else:
            is_top, is_anonymous = self._report.is_top_process(), probe.settings.capture == "none"
            identity = Identity.of_this_process(is_top, is_anonymous, plan.resources)
        return OwnProviders(plan, self._current_probe, self._totals, identity, inherited)

    @contained
    def _sigterm_handler(self) -> "SigtermHandler | None":
        wanted = self._is_configured and not self._current_probe().settings.disables("sigterm")
        if wanted and self._sigterm is None and os.name == "posix":
            from otelhooks.runtime.process.sigterm import SigtermHandler

            self._sigterm = SigtermHandler(self)
        return self._sigterm if wanted else None

    @contained
    def _record_the_applications_spans(self) -> None:
        """Start recording the application's spans: they may be our only sign of some framework."""
        if self._probe is not None:
            self._begin()
            self._probe.to.look_again()

    @contained
    def _after_fork(self) -> None:
        self._make_locks()
        waiting_room.reset()
        self._totals.reset()
        if (probe := self._probe) is None:
            return
        if self._own is not None:
            self._own.disown()
        self._inherited, self._own = self._own or self._inherited, None
        if self.state is not SessionState.OFF:
            self.state = SessionState.WAITING if self._is_configured else SessionState.READY
        placeholders.providers = {}
        probe.reset_after_fork()
        until_first_use = cast(probes.Probe, _UntilFirstUse(probe, self._begin))
        if probes.active is probe:
            probes.active = until_first_use
        if self._is_configured:
            placeholders.wait(self._begin, self._connect, OPERATION_METRICS)
        if self._inherited is not None and self._inherited.records_the_application:
            # Nothing would tell us of the first span on the application's own provider.
            self._connect()

    def _current_probe(self) -> TelemetryProbe:
        assert self._probe is not None
        return self._probe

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
        return self._close(timeout, exiting=False)

    def leave(self, timeout: float) -> None:
        """Flush before an exit that skips `atexit`, the application's providers included."""
        with self._closing:  # A second thread waits, or it would end the process in mid-flush.
            probe, deadline = self._probe, time.monotonic() + timeout
            was_on, was_configured = probes.active is not None, self._is_configured
            self._close(timeout, exiting=True)
            if probe is not None and was_on:
                self._resume = (
                    partial(self.configure, probe.settings, now=False)
                    if was_configured
                    else partial(self.instrument, probe.to.given(), probe.settings)
                )
                probe.to.flush_the_applications(deadline)

    def leave_at_once(self) -> None:
        if self._own is not None and (unsent := self._own.unsent()):
            warn_without_waiting(unsent)

    @contained
    def stay(self) -> None:
        resume, self._resume = self._resume, None
        if resume is not None:
            resume()

    @contained
    def _at_exit(self) -> None:
        teardown.finish()
        self._report.note_logging_shutdown()
        self._close(EXIT_TIMEOUT, exiting=True)

    def _close(self, timeout: float, exiting: bool) -> bool:
        """Flush, turn off and report. Returns whether everything was sent."""
        with self._closing:
            if (probe := self._probe) is None:
                return True
            if waiting_room.is_open:
                began = time.monotonic()
                self._startup.run(timeout / 2, is_urgent=True)
                timeout -= time.monotonic() - began
            own, self.state = self._own, SessionState.CLOSING
            probe.finish(exiting or probe.to.ours("traces"))
            if never_started := waiting_room.is_open:
                waiting_room.give_up(probe.lost)
            # Once the program has ended, its greenlets must not get another turn.
            sleep = threads.sleep if exiting else time.sleep
            flushed = own is None or bool(contained(own.close)(timeout, sleep))
            self._turn_off(probe, own)
            return flushed and not never_started

    def _turn_off(self, probe: TelemetryProbe, own: "OwnProviders | None") -> None:
        probes.active = None
        summarise = self._is_configured and self._needs_summary(probe, own)
        self._own, self._inherited, self._is_configured = None, None, False
        self.state = SessionState.OFF
        placeholders.stop()
        waiting_room.reset()
        if own is not None:
            own.stop_recording_the_application()
        if (relay := probe.metrics.link.relay) is not None:
            contained(relay.write)()
        self._report.give(probe.settings if summarise else None, own.complaint() if own else "")
        self._totals.reset()
        variables.remember({})

    def _needs_summary(self, probe: TelemetryProbe, own: "OwnProviders | None") -> bool:
        """Whether no backend gets the telemetry, so that the user needs the summary."""
        if own is not None:  # Our providers may exist only for the recording.
            return not own.has_backend() and probe.to.ours("traces")
        if variables.has_backend() and not self._totals.points.metrics():
            return False  # There was no event, but the backend would have got one.
        return not (probe.to.any() or variables.sdk_disabled())


class _UntilFirstUse:
    """The probe until the session is running. It calls `begin`, and passes the call on."""

    def __init__(self, probe: TelemetryProbe, begin: Callable[[], object]) -> None:
        self._probe, self._begin = probe, begin

    def __getattr__(self, name: str) -> Any:
        self._begin()
        return getattr(self._probe, name)

    # These export nothing, so they are no first use.

    def hides_topic(self, source: str, topic: str | int) -> bool:
        return self._probe.hides_topic(source, topic)

    def carrier(self) -> probes.Carrier | None:
        return self._probe.carrier()

    def below(self, parent: probes.Carrier) -> AbstractContextManager[object] | None:
        return self._probe.below(parent)


def _plan() -> Plan:
    signals, path = _signals_without_a_provider(), variables.config_file()
    if not (path and signals) or variables.sdk_disabled():
        return plan_from_variables(signals)
    from otelhooks.export.from_file import plan_from_file

    return plan_from_file(path, signals)


def _signals_without_a_provider() -> list[str]:
    return [signal for signal in variables.SIGNALS if not application_provider(signal)]
