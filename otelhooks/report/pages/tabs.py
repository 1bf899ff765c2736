"""The pages that the navigation leads to."""

from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages import calls, findings, notes, tables, wording
from otelhooks.report.pages.addresses import Address, to, to_calls
from otelhooks.report.pages.parts import (
    Column,
    Facts,
    Note,
    Page,
    Part,
    Section,
    Table,
    Text,
    words,
)
from otelhooks.report.reading import items
from otelhooks.report.views import boards, denials, jobs, operations, recording, traces
from otelhooks.report.views.spending import spending
from otelhooks.report.views.subscribers import subscribers

MAX_ROWS = 300
_MAX_FINDINGS = 6


def overview(snapshot: Snapshot, address: Address) -> Page:
    rows = subscribers(snapshot)
    searched = [row for row in rows if address.finds(row.name, row.location)]
    found: list[Part] = [
        *findings.of_subscribers(snapshot, searched, _MAX_FINDINGS),
        *findings.of_the_rest(snapshot, address, _MAX_FINDINGS),
    ]
    nothing = (
        "Nothing matches." if address.get("q") else "Nothing hung, was slow, was denied or failed."
    )
    spent = spending(snapshot)
    facts = [
        (
            "Events",
            wording.number(sum(e.count for e in recording.events(snapshot).values()), "/events"),
        ),
        ("Subscriber calls", wording.number(sum(row.spread.count for row in rows), "/subscribers")),
        ("Runs", wording.number(_count(snapshot, items.RUN), "/runs")),
        ("Tool calls", wording.number(_count(snapshot, items.TOOL), "/tools")),
        ("Tokens", wording.number(spent.usage.input + spent.usage.output, "/tools")),
        ("Cost", wording.cost(spent)),
        (
            "Job attempts",
            wording.number(
                sum(
                    job.count for job in snapshot.of_kind(items.JOB).by("name", "outcome").values()
                ),
                "/jobs",
            ),
        ),
    ]
    programs = recording.programs(snapshot)
    return Page(
        "Overview",
        "/",
        [Text(notes.about(programs))],
        [
            Section("", [Facts([(name, fact) for name, fact in facts if (fact.value or 0) > 0])]),
            Section("Needs attention", found or [Note([Text(nothing)])]),
            _section("Programs", tables.programs(programs), "programs"),
        ],
    )


def of_subscribers(snapshot: Snapshot, address: Address) -> Page:
    rows = [
        r for r in subscribers(snapshot) if address.finds(r.name, r.location, *r.calls.by("event"))
    ]
    table = _section("", tables.subscribers(rows), "subscriber calls", notes.estimates(rows))
    return Page(
        "Subscribers", "/subscribers", [Text("Those that took most time come first.")], [table]
    )


def of_runs(snapshot: Snapshot, address: Address) -> Page:
    rows = [row for row in operations.agents(snapshot) if address.finds(row.name)]
    agents = _section(
        "Agents",
        tables.operations(items.RUN, rows),
        "agents",
        notes.estimates(rows),
        notes.costs(rows),
    )
    lead = "A run's tokens include those of the runs inside it. An agent's are only its own."
    runs = calls.listing(snapshot.of_kind(items.RUN), items.RUN, address)
    return Page("Runs", "/runs", [Text(lead)], [agents, Section("Each run", runs)])


def of_tools(snapshot: Snapshot, address: Address) -> Page:
    sections = []
    for title, kind, view in (
        ("Tools", items.TOOL, operations.tools),
        ("Models", items.MODEL, operations.models),
    ):
        rows = [row for row in view(snapshot) if address.finds(row.name)]
        remarks = notes.estimates(rows), notes.costs(rows)
        sections.append(_section(title, tables.operations(kind, rows), f"{kind} calls", *remarks))
    return Page(
        "Tools and models",
        "/tools",
        [Text("Their times leave out the guards around them.")],
        sections,
    )


def of_denials(snapshot: Snapshot, address: Address) -> Page:
    rows = [
        d for d in denials.denials(snapshot) if address.finds(d.by, d.event, d.reason, *d.tools)
    ]
    latest = calls.listing(denials.recorded(snapshot), items.DENIAL, address)
    lead = "A guard that crashes denies too, and so does an ask that nobody answers."
    sections = [
        _section("", tables.denials(rows), "denials"),
        Section("Each denial", latest if rows else []),
    ]
    return Page("Denials", "/denials", [Text(lead)], sections)


def of_board(snapshot: Snapshot, address: Address) -> Page:
    rows = [row for row in boards.statuses(snapshot) if address.finds(row.board, row.name)]
    waiting = boards.waiting(snapshot, rows, calls.FIRST_FEW // 2)
    moves = calls.listing(snapshot.of_kind(items.STAY), items.STAY, address)
    lead = f"Who is where is as of {wording.clock(snapshot.end)}, the end of the recording."
    sections = [
        Section("Waiting longest", [tables.waiting(waiting)] if waiting else []),
        _section("Statuses", tables.statuses(rows), "tasks", notes.estimates(rows)),
        Section("Each change", moves if rows else []),
    ]
    return Page("Board", "/board", [Text(lead)], sections)


def of_jobs(snapshot: Snapshot, address: Address) -> Page:
    every = jobs.jobs(snapshot)
    rows = [
        row for row in every if address.finds(row.name, *row.endings, *row.attempts.by("error"))
    ]
    attempts = calls.listing(snapshot.of_kind(items.JOB), items.JOB, address)
    sections = [
        _section("", tables.jobs(rows), "jobs"),
        Section("Each attempt", attempts if rows else []),
    ]
    return Page(
        "Jobs", "/jobs", [Text("A job that is retried has an attempt for each try.")], sections
    )


def of_events(snapshot: Snapshot, address: Address) -> Page:
    events = Table(
        [words("Event"), Column("Count")],
        [
            [[Text(name, to_calls(of), "name")], [wording.count_of(of)]]
            for name, of in recording.events(snapshot).items()
            if address.finds(name)
        ],
    )
    longest = Table(
        [words("Trace"), Column("Started"), Column("Time")],
        [
            [
                [Text(name, to("/trace", id=span.trace), "name")],
                [Text(wording.clock(span.at), value=span.at)],
                [wording.time(span.length / 1e9)],
            ]
            for span, name in traces.longest(snapshot, 10)
            if address.finds(name)
        ],
    )
    sections = [_section("Events", events, "events"), _section("Longest traces", longest, "traces")]
    return Page("Events and traces", "/events", [], sections)


def _section(title: str, table: Table, what: str, *remarks: list[Note]) -> Section:
    if not table.rows:
        return Section(title, [Note([Text(f"No {what} here.")])])
    cut = notes.more(len(table.rows) - MAX_ROWS, "that a search can find")
    del table.rows[MAX_ROWS:]
    return Section(title, [table, *cut, *(note for some in remarks for note in some)])


def _count(snapshot: Snapshot, kind: str) -> int:
    return sum(calls.count for calls in snapshot.of_kind(kind).by("name").values())
