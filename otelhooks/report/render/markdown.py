"""`otelhooks report --markdown`: a summary for a pull request."""

import re
from collections.abc import Iterable, Sequence

from otelhooks.core.text import duration, some
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.addresses import Address
from otelhooks.report.pages.parts import FindingCard, Note, Text
from otelhooks.report.pages.pieces import findings, notes, tables
from otelhooks.report.render import text
from otelhooks.report.render.markup import Markdown, as_text, code
from otelhooks.report.views import recording
from otelhooks.report.views.checks import CheckResult
from otelhooks.report.views.comparison import NOISE, SubscriberChange
from otelhooks.report.views.subscribers import subscribers

MAX_BYTES = 40_000
"""GitHub refuses a comment of more than 65,536 characters."""

_MAX_ROWS = 200
_UNFOLDED = 5
"""How many rows or findings of a section show without a click."""
_NOTICEABLE_SHARE = 0.1


def summary(
    snapshot: Snapshot,
    changes: list[SubscriberChange] | None,
    verdicts: list[CheckResult],
    remarks: list[Note],
    fail_slower: float | None,
    top: int,
) -> str:
    """The summary. If it is too long, every list is shortened, so that no section is lost."""
    share = _NOTICEABLE_SHARE if fail_slower is None else min(fail_slower, _NOTICEABLE_SHARE)
    top = min(top, _MAX_ROWS)
    while True:
        out = Markdown(max_rows=top)
        _verdicts(out, verdicts, min(top, _UNFOLDED))
        _what_was_recorded(out, snapshot, remarks)
        if changes is not None:
            _slower(out, changes, share, top)
        _findings(out, snapshot, top)
        _tables(out, snapshot, changes or [])
        if top == 1 or len(str(out).encode()) <= MAX_BYTES:
            return out.within(MAX_BYTES)
        top //= 2


def _verdicts(out: Markdown, verdicts: list[CheckResult], limit: int) -> None:
    has_failed = any(verdict.failures for verdict in verdicts)
    outcome = ": ❌ failed" if has_failed else ": ✅ passed" if verdicts else ""
    out.block(f"## otelhooks{outcome}")
    lines = []
    for flag, failures, all_clear in verdicts:
        if not failures:
            lines.append(f"- {code(flag)} passed: {as_text(all_clear)}")
            continue
        more = [f"and {len(failures) - limit:,} more"] * (len(failures) > limit)
        lines.append(f"- {code(flag)} **failed**:")
        lines += [f"  - {as_text(failure)}" for failure in (*failures[:limit], *more)]
    out.block(*lines)


def _what_was_recorded(out: Markdown, snapshot: Snapshot, remarks: list[Note]) -> None:
    rows = subscribers(snapshot)
    calls = some(sum(row.spread.count for row in rows), "call")
    total = duration(sum(row.spread.total for row in rows))
    programs = notes.programs_line(recording.programs(snapshot))
    who = some(len(rows), "subscriber")
    out.line(f"{calls} of {who} took {total} in all. Recorded: {programs}")
    for note in (*remarks, *notes.of_recording(snapshot)):
        text.print_part(out, note)


def _slower(out: Markdown, changes: list[SubscriberChange], share: float, top: int) -> None:
    slower = [row for row in changes if row.is_worth_a_look(share)]
    if slower:
        out.block("### Slower than before")
        with out.at_most(min(top, _UNFOLDED)):
            text.print_changes(out, slower)
        if any(row.gain <= NOISE for row in slower):
            out.line(f"A change under {duration(NOISE)} fails no check, but here it adds up.")
    elif any(row.calls_before and row.calls_after for row in changes):
        out.line(f"No subscriber got slower by both {share * 100:g}% and {duration(NOISE)} a call.")
    else:
        out.line("No subscriber was called on both sides, so none could be compared.")


def _findings(out: Markdown, snapshot: Snapshot, top: int) -> None:
    rows = subscribers(snapshot)
    ignored = {row.name for row in rows if row.is_ignored}
    costly = [*findings.quick_but_costly(snapshot, rows)]
    sections: dict[str, Sequence[FindingCard | Note]] = {
        "Slow subscribers": [*findings.hung_and_slow(snapshot, rows, top)],
        "Quick, but adds up": [*costly[:top], *notes.left_out(len(costly) - top)],
        "Errors and denials": [
            *findings.failed_open(rows, top),
            *findings.others(snapshot, Address("/"), top),
        ],
    }
    for title, found in sections.items():
        if found:
            out.block(f"### {title}")
            _list(out, found[:_UNFOLDED], ignored)
        if found[_UNFOLDED:]:
            with out.folded("More"):
                _list(out, found[_UNFOLDED:], ignored)
    if not any(sections.values()):
        out.line("Nothing hung, was slow, was denied or failed.")


def _list(out: Markdown, found: Iterable[FindingCard | Note], ignored: set[str]) -> None:
    for finding in found:
        if isinstance(finding, Note):
            text.print_part(out, finding)
            continue
        # A link without a figure, such as "Open its trace", means nothing outside the page.
        counts = ", ".join(link.text for link in finding.links if re.match(r"\d", link.text))
        said = as_text(text.of_cell(finding.text)) + f" ({as_text(counts)})" * bool(counts)
        is_ignored = any(isinstance(it, Text) and it.text in ignored for it in finding.text)
        headline = f"**{finding.label}{', ignored' * is_ignored}:** {said}"
        with out.item(headline, *map(as_text, filter(None, [finding.advice]))):
            if len(finding.stack) > 1:
                with out.folded("Stack"):
                    out.listing(finding.stack)


def _tables(out: Markdown, snapshot: Snapshot, changes: list[SubscriberChange]) -> None:
    if rows := subscribers(snapshot):
        with out.folded("Subscribers, by total time"):
            text.print_part(out, tables.subscribers(rows))
            for note in notes.estimates(rows):
                text.print_part(out, note)
    if changes:
        with out.folded("Before and now, by the size of the change"):
            text.print_changes(out, changes)
