"""The stay in one process: time its subscribers, report to the command, and undo it all."""

import atexit
import os
import sys
import time
from collections.abc import Hashable
from typing import TYPE_CHECKING

from otelhooks.attach.probe import AttachedProbe
from otelhooks.core import faults, probes, unpatched
from otelhooks.core.blocks import Steps, block
from otelhooks.core.replacing import UndoStack, replace_attribute
from otelhooks.loading.timing_only import TimingOnly
from otelhooks.runtime.process import changes, exits, forks, threads
from otelhooks.telemetry.metrics.totals import Totals

if TYPE_CHECKING:
    from otelhooks.attach.script import CommandSocket

_REPORT_EVERY = 0.25
_MAX_WAIT = 2.0
"""Seconds for which a fork or an exit waits for us, and we wait for an earlier attach to leave."""
_MAX_WARNINGS = 20

_current: dict[str, "Attachment"] = {}
"""The one that is in place. It is in a dict, since `setdefault` is atomic."""


def begin(command: "CommandSocket", records: bool) -> str | None:
    """Attach to this process. Returns the reason if that can't be done."""
    ours, deadline = Attachment(command, records), time.monotonic() + _MAX_WAIT
    while (current := _current.setdefault("attachment", ours)) is not ours:
        if current.command.address == command.address:
            return None  # We were forked from a process that this command is attached to.
        if time.monotonic() > deadline:
            return "already has otelhooks: another `otelhooks attach` is timing it"
        threads.sleep(0.05)
    return None if ours.start() else "can't start another thread"


class Attachment:
    """It stays only for as long as the command answers each report by asking for the next."""

    def __init__(self, command: "CommandSocket", records: bool) -> None:
        self.command = command
        self._totals = Totals()
        self._probe = AttachedProbe(self._totals, records)
        self._seams = TimingOnly()
        self._undos, self._is_undone = UndoStack(), False
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._id = os.urandom(16).hex()  # A process id may be used again.
        self._warnings: dict[Hashable, str] = {}
        self._changing, self._reporting = unpatched.Lock(), unpatched.Lock()
        self._has_said_goodbye = False

    def start(self, after: float = 0) -> bool:
        if not (has_started := threads.start(lambda: self._stay(after))):
            self._undo()
            _current.clear()
        return has_started

    def continue_in_child(self) -> None:
        """A forked child has our patches. It reports for itself, and counts from nothing."""
        self._start_afresh()
        self._totals.reset()
        self._probe.reset_after_fork()
        # A new child often closes every descriptor, so we open none at first.
        self.start(after=_REPORT_EVERY)

    def _stay(self, first_report_after: float) -> None:
        try:
            self._apply()
            threads.sleep(first_report_after)
            while not self._is_undone and self._report():
                threads.sleep(_REPORT_EVERY)
        finally:
            try:
                self._undo()
                self._probe.stop_watching()
                threads.wait_for_our_others(_MAX_WAIT)
                changes.FORK_WARNING.undo()
            finally:
                _current.clear()
                self._report(is_last=True)

    def _apply(self) -> None:
        with self._changing_the_process():
            if self._undos or self._is_undone:  # We are in a forked child.
                return
            changes.by_attach.run()  # It may still list an earlier attach.
            changes.by_attach.add(self._undo)
            if "otelhooks.loading.on_first_use" in sys.modules:  # Since the script looked.
                self._is_undone = True
                return
            # This outlasts us, for calls that are still running. `on_first_use.py` takes it back.
            faults.divert = self._keep_warning
            self._undos.add(changes.undo_all)
            exits.wrap_exit_calls()
            exits.flush_before_leaving(self)
            self._undos.add(lambda: atexit.unregister(self._at_exit))
            atexit.register(self._at_exit)
            self._undos.add(replace_attribute(probes, "active", self._probe))
            self._undos.add(self._seams.undo)
            self._seams.apply()

    def _undo(self) -> None:
        """Our thread does this, or else the program's, if that begins to use otelhooks itself."""
        with self._changing_the_process():
            self._is_undone = True
            self._undos.run()

    @block
    def _changing_the_process(self) -> Steps[None]:
        """One thread at a time, and no fork. Not for ever, as the other may wait for an import."""
        has_lock = self._changing.acquire(timeout=_MAX_WAIT)
        with forks.put_off(_MAX_WAIT):
            yield
        if has_lock:
            self._changing.release()

    def _keep_warning(self, key: Hashable, text: str) -> None:
        if len(self._warnings) < _MAX_WARNINGS:
            self._warnings.setdefault(key, text)

    def _report(self, is_last: bool = False) -> bool:
        """Send the totals so far, and return whether to go on."""
        with self._reporting, forks.put_off(_MAX_WAIT):  # A child would inherit the connection.
            if self._has_said_goodbye:
                return False
            if is_last:
                self._has_said_goodbye = True
                self._probe.finish(open_spans_are_lost=False)
            return self.command.send(
                "left" if is_last else "timing",
                id=self._id,
                program=os.path.basename("".join(sys.argv[:1])),
                totals=self._totals.to_json(),
                spans=self._probe.take_spans(),
                untimed=self._seams.untimed() if is_last else [],
                warnings=list(self._warnings.copy().values()),
            )

    # The process is ending. These three are `exits.ExitFlusher`.

    def leave(self, timeout: float) -> None:
        self._report(is_last=True)

    def leave_at_once(self) -> None:
        """The command will say that the last report is missing."""

    def stay(self) -> None:
        """An `exec` has failed. Our thread finds that we have said goodbye, and undoes it all."""

    def _at_exit(self) -> None:
        threads.run_within(_MAX_WAIT, lambda: self.leave(_MAX_WAIT))


@faults.contained
def _after_fork() -> None:
    if current := _current.get("attachment"):
        current.continue_in_child()


unpatched.at_fork(after_in_child=_after_fork)
