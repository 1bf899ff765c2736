"""The page of each tab. After the overview, each has a table of sums, and most list calls too."""

from otelhooks.report.index.selection import Selection
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages import calls
from otelhooks.report.pages.addresses import Address, to, to_calls
from otelhooks.report.pages.parts import (
    Cell,
    DataTable,
    Facts,
    FindingCard,
    Note,
    Page,
    Part,
    Section,
    Text,
    figure_columns,
    text_column,
)
from otelhooks.report.pages.pieces import findings, notes, searching, tables, wording
from otelhooks.report.reading import items
from otelhooks.report.views import boards, denials, jobs, operations, recording, traces
from otelhooks.report.views.operations import OperationSummary
from otelhooks.report.views.spending import spending
from otelhooks.report.views.subscribers import SubscriberSummary, subscribers

_OF_EACH_KIND = 4
_MAX_PROGRAMS = 20
_ALL_IS_WELL = Note([Text("Nothing hung, was slow, was denied or failed.")])
MAX_ROWS = 2000
_MAX_WAITING = 8
_MAX_TRACES = 10


def overview(snapshot: Snapshot, address: Address) -> Page:
    rows = _matching_subscribers(snapshot, address)
    found = [
        *findings.hung_and_slow(snapshot, rows, _OF_EACH_KIND),
        *findings.quick_but_costly(snapshot, rows),
        *findings.failed_open(rows, _OF_EACH_KIND),
        *findings.others(snapshot, address, _OF_EACH_KIND),
    ]
    for finding in found:
        # Leave out the stack and the advice. They are one click away, and take much room.
        if isinstance(finding, FindingCard):
            finding.stack, finding.advice = [], ""
    nothing = searching.nothing("findings", address) if address.get("q") else _ALL_IS_WELL
    programs = recording.programs(snapshot)
    latest = tables.programs(programs[-_MAX_PROGRAMS:])
    earlier = notes.left_out(len(programs) - _MAX_PROGRAMS, "before these")
    sections = [
        Section("", [_totals(snapshot, subscribers(snapshot))]),
        Section("Needs attention", found or [nothing]),
        Section("Programs", [latest, *earlier] if programs else []),
    ]
    return Page("Overview", "/", [Text(notes.programs_line(programs))], sections)


def _totals(snapshot: Snapshot, rows: list[SubscriberSummary]) -> Facts:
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


def of_subscribers(snapshot: Snapshot, address: Address) -> Page:
    rows = _matching_subscribers(snapshot, address)
    parts = _shown(tables.subscribers(rows), "subscriber calls", address) + notes.estimates(rows)
    lead = Text("Those that took most time come first.")
    return Page("Subscribers", "/subscribers", [lead], [Section("", parts)])


def of_runs(snapshot: Snapshot, address: Address) -> Page:
    sections = [
        Section("Agents", _operations(items.RUN, operations.agents(snapshot), "agents", address)),
        Section("Each run", calls.listing(snapshot.of_kind(items.RUN), items.RUN, address)),
    ]
    lead = Text("A run's tokens include those of the runs inside it. An agent's are only its own.")
    return Page("Runs", "/runs", [lead], sections)


def of_tools(snapshot: Snapshot, address: Address) -> Page:
    sections = [
        Section("Tools", _operations(items.TOOL, operations.tools(snapshot), "tools", address)),
        Section("Models", _operations(items.MODEL, operations.models(snapshot), "models", address)),
    ]
    lead = Text("Their times leave out the guards around them.")
    return Page("Tools and models", "/tools", [lead], sections)


def of_denials(snapshot: Snapshot, address: Address) -> Page:
    rows = [row for row in denials.denials(snapshot) if address.finds(*row.words)]
    latest = calls.listing(denials.recorded(snapshot), items.DENIAL, address)
    sections = [
        Section("", _shown(tables.denials(rows), "denials", address)),
        Section("Each denial", latest if rows else []),
    ]
    lead = Text("A guard that crashes denies too, and so does an ask that nobody answers.")
    return Page("Denials", "/denials", [lead], sections)


def of_board(snapshot: Snapshot, address: Address) -> Page:
    rows = [row for row in boards.statuses(snapshot) if address.finds(row.board, row.name)]
    waiting = boards.waiting(snapshot, rows, _MAX_WAITING)
    others = sum(row.now_there for row in rows if not row.is_ending) - len(waiting)
    longest: list[Part] = [tables.waiting(waiting), *notes.left_out(others, "under “Now there”")]
    moves = calls.listing(snapshot.of_kind(items.STAY), items.STAY, address)
    sections = [
        Section("Waiting longest", longest if waiting else []),
        Section(
            "Statuses", _shown(tables.statuses(rows), "statuses", address) + notes.estimates(rows)
        ),
        Section("Each change", moves if rows else []),
    ]
    now = wording.clock(boards.now(snapshot))
    return Page(
        "Board", "/board", [Text(f"As of {now}. A stay is one task's time in a status.")], sections
    )


def of_jobs(snapshot: Snapshot, address: Address) -> Page:
    rows = [row for row in jobs.jobs(snapshot) if searching.finds(address, row.attempts, row.name)]
    attempts = calls.listing(snapshot.of_kind(items.JOB), items.JOB, address)
    sections = [
        Section("", _shown(tables.jobs(rows), "jobs", address)),
        Section("Each attempt", attempts if rows else []),
    ]
    lead = Text("A job that is retried has an attempt for each try.")
    return Page("Jobs", "/jobs", [lead], sections)


def of_events(snapshot: Snapshot, address: Address) -> Page:
    events: list[list[Cell]] = [
        [[Text(name, to_calls(of), "name")], [wording.count_of(of)]]
        for name, of in recording.events(snapshot).items()
        if address.finds(name)
    ]
    longest: list[list[Cell]] = [
        [
            [Text(name, to("/trace", id=span.trace), "name")],
            [Text(wording.clock(span.at), value=span.at)],
            [wording.time(span.length / 1e9)],
        ]
        for span, name in traces.longest(snapshot, _MAX_TRACES)
        if address.finds(name)
    ]
    counts = DataTable([text_column("Event"), *figure_columns("Count")], events)
    times = DataTable([text_column("Trace"), *figure_columns("Started", "Duration")], longest)
    sections = [
        Section("Events", _shown(counts, "events", address)),
        Section("Longest traces", [times] if longest else []),
    ]
    return Page("Events and traces", "/events", [], sections)


def _matching_subscribers(snapshot: Snapshot, address: Address) -> list[SubscriberSummary]:
    every = subscribers(snapshot)
    return [row for row in every if searching.finds(address, row.calls, row.name, row.location)]


def _operations(
    kind: str, every: list[OperationSummary], what: str, address: Address
) -> list[Part]:
    rows = [row for row in every if searching.finds(address, row.calls, row.name)]
    table = _shown(tables.operations(kind, rows), what, address)
    return [*table, *notes.estimates(rows), *notes.costs(rows)]


def _shown(table: DataTable, what: str, address: Address) -> list[Part]:
    if not table.rows:
        return [searching.nothing(what, address)]
    more = notes.left_out(len(table.rows) - MAX_ROWS, "that a search in otelhooks view can find")
    del table.rows[MAX_ROWS:]
    return [table, *more]
