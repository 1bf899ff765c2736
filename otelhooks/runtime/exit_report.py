"""What a process says as its telemetry ends: the summary, or a warning of what was lost."""

import logging
import sys
from collections.abc import Callable, Iterable
from typing import Protocol

from otelhooks.core import stderr
from otelhooks.core.faults import contained, log_handlers, wants_warnings, warn
from otelhooks.core.text import printable, some
from otelhooks.settings import Settings
from otelhooks.telemetry.metrics.children import ChildTotals
from otelhooks.telemetry.metrics.totals import Totals

PrintSummary = Callable[[Totals, Settings, Iterable[str]], None]


class Notes(Protocol):
    """Knows the rules in effect, and so what telemetry may have missed."""

    def rules_in_effect(self) -> Iterable[tuple[str, ...]]: ...

    def notes(self, summary: bool, totals: Totals) -> Iterable[str]:
        """Lines for the summary, or the few that are worth a warning."""


class LastWords:
    """Prints the summary in the top process. Children hand their totals to it, while it lives."""

    def __init__(self, totals: Totals, notes: Notes, print_summary: PrintSummary) -> None:
        self.children: ChildTotals | None = None
        self.notes_are_due = True
        self.logging_has_shut_down = False
        self._totals, self._notes, self._print_summary = totals, notes, print_summary

    def is_top(self) -> bool:
        return self.children is None or self.children.is_top()

    @contained
    def say(self, summary_of: Settings | None, complaint: str) -> None:
        """Print the summary, or only warnings if `summary_of` is None.

        `complaint` is the backend's last error message.
        """
        self._totals.rules.update(self._notes.rules_in_effect())
        if self.children is not None and not self.is_top():
            if not self.children.hand_in():
                self._warn_of_losses(complaint)
            return
        if self.children is not None:
            self.children.collect()
        notes = (
            self._notes.notes(summary_of is not None, self._totals) if self.notes_are_due else ()
        )
        self.notes_are_due = False
        if summary_of is not None:
            self._print_summary(self._totals, summary_of, notes)
            return
        for note in notes:
            self._warn("otelhooks: %s", note)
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
        if self.logging_has_shut_down and _logs_miss_the_terminal():
            stderr.write(f"{printable(message % args)}\n")


def say_in_passing(unsent: int) -> None:
    """Warn of unsent items as the process ends, with no lock and no wait on a full pipe."""
    if wants_warnings():
        line = f"otelhooks: not exported: {unsent:,} (spans and logs), as a thread is exiting"
        stderr.write(f"{line}\n", wait=0)


def _logs_miss_the_terminal() -> bool:
    handlers = (each for each in log_handlers() if each.level <= logging.WARNING)
    streams = [getattr(each, "stream", None) for each in handlers]
    return wants_warnings() and bool(streams) and not {sys.stderr, sys.stdout} & set(streams)
