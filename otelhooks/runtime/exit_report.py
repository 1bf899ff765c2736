"""What a process reports as its telemetry ends: the summary, or a warning of what was lost."""

import logging
import sys

from otelhooks.core import stderr
from otelhooks.core.faults import contained, log_handlers, wants_warnings, warn
from otelhooks.core.text import printable, some
from otelhooks.loading import hints, notes
from otelhooks.runtime.exit_summary import print_summary
from otelhooks.settings import Settings
from otelhooks.telemetry.metrics.children import SumsFile
from otelhooks.telemetry.metrics.totals import Totals


class ExitReport:
    """Only the top process reports. Its children hand their totals to it, while it lives."""

    def __init__(self, totals: Totals) -> None:
        self._totals = totals
        self._children: SumsFile | None = None
        self._notes_are_due = True
        self._logging_has_shut_down = False
        self._imported_first: list[str] | None = None

    def start_anew(self) -> None:
        """Telemetry has been turned on, so the notes on the rules are due once more."""
        self._notes_are_due = True
        if self._imported_first is None:
            self._imported_first = hints.imported_too_early()

    def include_children(self) -> None:
        self._children = SumsFile.of_the_top_process()

    def note_logging_shutdown(self) -> None:
        self._logging_has_shut_down = True

    def is_top_process(self) -> bool:
        return self._children is None or self._children.is_ours_to_collect()

    @contained
    def give(self, summary_of: Settings | None, complaint: str) -> None:
        """Print the summary, or only warnings if `summary_of` is None.

        `complaint` is the backend's last error message.
        """
        self._totals.rules.update(notes.rules_in_effect())
        self._totals.rules.update(notes.hints_to_pass_on(self._imported_first or ()))
        if self._children is not None and not self.is_top_process():
            if not self._children.hand_in(self._totals):
                self._warn_of_losses(complaint)
            return
        if self._children is not None:
            self._children.collect(self._totals)
        lines = notes.notes(summary_of is not None, self._totals) if self._notes_are_due else ()
        self._notes_are_due = False
        if summary_of is not None:
            print_summary(self._totals, summary_of, lines)
            return
        for line in lines:
            self._warn("otelhooks: %s", line)
        self._warn_of_losses(complaint)

    def _warn_of_losses(self, complaint: str) -> None:
        if lost := [
            f"{some(count, item.replace('metric_', 'metric '))} ({reason})"
            for (item, reason), count in self._totals.drops().most_common()
            if reason != "unsampled" and item not in ("delivery", "error")
        ]:
            why = f" The exporter said: {complaint}" if complaint else ""
            self._warn("otelhooks: not exported: %s.%s", ", ".join(lost), why)

    def _warn(self, message: str, *args: str) -> None:
        """Log a warning. After `logging` has shut down a handler may drop it, so print it too."""
        warn(message, *args)
        if self._logging_has_shut_down and _logs_miss_the_terminal():
            stderr.write(f"{printable(message % args)}\n")


def warn_without_waiting(unsent: int) -> None:
    """Warn of unsent items as the process ends, with no lock and no wait on a full pipe."""
    if wants_warnings():
        line = f"otelhooks: not exported: {unsent:,} (spans and logs), as a thread is exiting"
        stderr.write(f"{line}\n", wait=0)


def _logs_miss_the_terminal() -> bool:
    handlers = (each for each in log_handlers() if each.level <= logging.WARNING)
    streams = [getattr(each, "stream", None) for each in handlers]
    return wants_warnings() and bool(streams) and not {sys.stderr, sys.stdout} & set(streams)
