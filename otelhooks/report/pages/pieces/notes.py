"""Notes on what the figures leave out or estimate."""

from collections.abc import Iterable
from typing import Protocol

from otelhooks.core.text import some
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.parts import Note, Text
from otelhooks.report.pages.pieces import windows
from otelhooks.report.pages.pieces.wording import clock
from otelhooks.report.views.distributions import Spread
from otelhooks.report.views.operations import OperationSummary
from otelhooks.report.views.recording import Program, drops
from otelhooks.report.views.spending import has_prices

_MAX_NAMES = 4


class _HasSpread(Protocol):
    @property
    def spread(self) -> Spread: ...


def programs_line(programs: list[Program]) -> str:
    """One line with the programs' names, and when they ran."""
    if not programs:
        return "No program was recorded in this time."
    names = _some_of(program.name or "(unnamed)" for program in programs)
    start, end = clock(programs[0].start), clock(max(program.end for program in programs))
    day = start.partition(" ")[0]
    starts = f" ({len(programs):,} starts)" if len(programs) > 1 else ""
    return f"{names}{starts}, from {start} to {end.removeprefix(day).strip()}"


def of_recording(snapshot: Snapshot) -> list[Note]:
    """Warnings about parts of the recording that are missing."""
    found = windows.warnings(snapshot)
    if (at := snapshot.details_from) is not None and snapshot.window.since < at:
        start = min(process.first for process in snapshot.processes)
        totals = windows.totals_of_dropped_part(snapshot, start, at)
        dropped = f"Details are from {clock(at)} on: the older part was dropped."
        found.append(f"{dropped} Totals {totals}. Tasks that last moved in it are missing.")
    if lost := sum(count for _, reason, count in drops(snapshot) if reason == "disk_full"):
        found.append(f"The disk was nearly full, so there is a gap of {lost:,} spans and logs.")
    if skipped := snapshot.skipped_lines:
        found.append(f"Skipped {some(skipped, 'torn or unreadable line')}.")
    return [Note([Text(text)], is_warning=True) for text in found]


def left_out(count: int, which: str = "", link: str | None = None) -> list[Note]:
    """A note that says how many rows were left out, if any were."""
    return [Note([Text(f"And {count:,} more {which}".strip() + ".", link)])] if count > 0 else []


def unknown_id(snapshot: Snapshot, what: str, id: str) -> str:
    at = snapshot.details_from
    dropped = "" if at is None else f"; details before {clock(at)} were dropped"
    return f"no {what} has the id {id!r}{dropped}"


def estimates(rows: Iterable[_HasSpread]) -> list[Note]:
    text = "~ is estimated, since not every call has a span. The other figures are exact."
    return [Note([Text(text)])] if any(row.spread.estimated for row in rows) else []


def costs(rows: list[OperationSummary]) -> list[Note]:
    if not any(row.spending.usage.input or row.spending.usage.output for row in rows):
        return []
    if not has_prices():
        return [Note([Text("For costs: pip install genai-prices")])]
    unpriced = _some_of(sorted(model for row in rows for model in row.spending.unpriced))
    missing = f" These models have no price there: {unpriced}." if unpriced else ""
    return [Note([Text(f"Costs go by the list prices in genai-prices.{missing}")])]


def _some_of(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    rest = [f"and {len(distinct) - _MAX_NAMES:,} more"] if len(distinct) > _MAX_NAMES else []
    return ", ".join([*distinct[:_MAX_NAMES], *rest])
