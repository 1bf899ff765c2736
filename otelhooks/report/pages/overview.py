"""The first page: a few totals, and then what needs attention."""

from otelhooks.report.index.selection import Selection
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.addresses import Address
from otelhooks.report.pages.parts import Facts, Finding, Note, Page, Section, Text
from otelhooks.report.pages.pieces import findings, notes, searching, slowness, tables, wording
from otelhooks.report.reading import items
from otelhooks.report.views import recording
from otelhooks.report.views.spending import spending
from otelhooks.report.views.subscribers import Subscriber, subscribers

_OF_EACH_KIND = 4
_MAX_PROGRAMS = 20
_ALL_IS_WELL = Note([Text("Nothing hung, was slow, was denied or failed.")])


def page(snapshot: Snapshot, address: Address) -> Page:
    every = subscribers(snapshot)
    rows = [row for row in every if searching.finds(address, row.calls, row.name, row.location)]
    found = [
        *slowness.hung_and_slow(snapshot, rows, _OF_EACH_KIND),
        *slowness.adding_up(snapshot, rows),
        *findings.failed_open(rows, _OF_EACH_KIND),
        *findings.of_the_rest(snapshot, address, _OF_EACH_KIND),
    ]
    for finding in found:
        # Leave out the stack and the advice. They are one click away, and take much room.
        if isinstance(finding, Finding):
            finding.stack, finding.advice = [], ""
    nothing = searching.nothing("findings", address) if address.get("q") else _ALL_IS_WELL
    programs = recording.programs(snapshot)
    latest = tables.programs(programs[-_MAX_PROGRAMS:])
    earlier = notes.more(len(programs) - _MAX_PROGRAMS, "before these")
    sections = [
        Section("", [_totals(snapshot, every)]),
        Section("Needs attention", found or [nothing]),
        Section("Programs", [latest, *earlier] if programs else []),
    ]
    return Page("Overview", "/", [Text(notes.about(programs))], sections)


def _totals(snapshot: Snapshot, rows: list[Subscriber]) -> Facts:
    spent = spending(snapshot)
    counts = [
        ("Events", _count(recording.all_events(snapshot), "event"), "/events"),
        ("Subscriber calls", sum(row.spread.count for row in rows), "/subscribers"),
        ("Job attempts", _count(snapshot.of_kind(items.JOB), "name", "outcome"), "/jobs"),
        ("Runs", _count(snapshot.of_kind(items.RUN), "name"), "/runs"),
        ("Tool calls", _count(snapshot.of_kind(items.TOOL), "name"), "/tools"),
        ("Tokens", spent.usage.input + spent.usage.output, "/tools"),
    ]
    facts = [(name, wording.number(count, tab)) for name, count, tab in counts if count]
    return Facts(facts if spent.cost is None else [*facts, ("Cost", wording.cost(spent))])


def _count(calls: Selection, *labels: str) -> int:
    """The total as the linked table would give it, by adding up that table's rows."""
    return sum(row.count for row in calls.by(*labels).values())
