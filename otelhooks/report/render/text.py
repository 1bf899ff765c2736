"""`otelhooks report`, and the parts of any page, as text in a terminal."""

from otelhooks.core.text import duration, some
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.parts import (
    Cell,
    DataTable,
    Facts,
    FindingCard,
    Lane,
    Note,
    Page,
    Part,
    Text,
    TimeSplit,
    Waterfall,
)
from otelhooks.report.pages.pieces import findings, notes, tables
from otelhooks.report.reading import items
from otelhooks.report.render.terminal import Terminal
from otelhooks.report.views import boards, denials, jobs, operations, recording
from otelhooks.report.views.comparison import NOISE, SubscriberChange
from otelhooks.report.views.subscribers import SubscriberSummary

_IDS = ("run_id", "call_id", "parent_run_id", "source", "agent_name")


def print_report(
    terminal: Terminal, snapshot: Snapshot, subscribers: list[SubscriberSummary], top: int
) -> None:
    events = some(sum(of.count for of in recording.events(snapshot).values()), "event")
    calls = some(sum(row.spread.count for row in subscribers), "call")
    seconds = recording.seconds(snapshot, any(row.spread.estimated for row in subscribers))
    who = some(len(subscribers), "subscriber")
    terminal.line(f"{events} and {calls} of {who}, in {duration(seconds)}", "bold")
    programs = recording.programs(snapshot)
    terminal.line(notes.programs_line(programs))

    agents, models = operations.agents(snapshot), operations.models(snapshot)
    tools = operations.tools(snapshot)
    statuses = boards.statuses(snapshot)
    stuck = [row for row in boards.waiting(snapshot, statuses, top) if row.is_stuck]
    parts: list[Part] = [
        tables.subscribers(subscribers),
        *findings.hung_and_slow(snapshot, subscribers, top),
        *findings.quick_but_costly(
            snapshot, [row for row in subscribers[:top] if row.queries.total]
        ),
        *findings.failed_open(subscribers, top),
        tables.denials(denials.denials(snapshot)),
        tables.operations(items.RUN, agents),
        tables.operations(items.MODEL, models),
        tables.operations(items.TOOL, tools),
        tables.statuses(statuses),
        tables.waiting(stuck),
        *notes.left_out(
            sum(status.now_stuck for status in statuses) - len(stuck), "that are stuck"
        ),
        tables.jobs(jobs.jobs(snapshot)),
        tables.drops(recording.drops(snapshot)),
        tables.programs(programs if len(programs) > 1 else []),
        *notes.estimates([*subscribers[:top], *agents, *models, *tools, *statuses]),
        *notes.costs(models),
        *notes.of_recording(snapshot),
    ]
    for part in parts:
        print_part(terminal, part)


def print_changes(terminal: Terminal, changes: list[SubscriberChange]) -> None:
    def times(*seconds: float | None) -> list[str]:
        return ["-" if each is None else duration(each) for each in seconds]

    rows = [
        [
            *times(c.max_before or None, c.max_after or None, c.before, c.after),
            _change_in_words(c),
            c.name + "  ignored" * c.ignored,
        ]
        for c in changes
    ]
    titles = ["max before", "max now", "a call before", "a call now", "change", "subscriber"]
    terminal.table(titles, rows)


def _change_in_words(row: SubscriberChange) -> str:
    if row.before is None or row.after is None:
        return "new" if row.before is None else "gone"
    if abs(row.gain) <= NOISE:
        return f"under {duration(NOISE)}"
    return (
        f"+{duration(row.gain)}" if row.gain > 9 * row.before else f"{row.gain / row.before:+.0%}"
    )


def print_page(terminal: Terminal, page: Page) -> None:
    terminal.line(page.title, "bold")
    if lead := of_cell([text for text in page.lead if isinstance(text, Text) and not text.to]):
        terminal.line(lead)
    for section in page.sections:
        if section.title and section.parts:
            terminal.note(section.title, "bold")
        for part in section.parts:
            print_part(terminal, part)


def print_part(terminal: Terminal, part: Part) -> None:
    match part:
        case DataTable():
            _table(terminal, part)
        case Note():
            terminal.note(of_cell(part.text), "yellow" if part.is_warning else "dim")
        case Facts():
            terminal.note(", ".join(f"{name.lower()} {fact.text}" for name, fact in part.facts))
        case TimeSplit():
            rows = [[duration(time), f"{share:.0%}", name] for name, time, share in part.parts()]
            terminal.table(["time", "share", "in"], rows)
        case FindingCard():
            terminal.note(of_cell(part.text), "bold")
            for frame in part.stack:
                terminal.line(f"      {frame}", "dim")
            if part.advice:
                terminal.line(f"    {part.advice}")
        case Waterfall():
            terminal.table(["at", "time", "what"], [*map(_lane, part.lanes)])


def of_cell(cell: Cell) -> str:
    whole, was_badge = "", False
    for piece in cell:
        if isinstance(piece, Text) and piece.text:
            is_badge = piece.is_badge
            is_apart = is_badge or piece.style in ("aside", "place")
            gap = ", " if is_badge and was_badge else "  " if is_apart or was_badge else " "
            whole, was_badge = f"{whole}{gap}{piece.text}" if whole else piece.text, is_badge
    return whole


def of_fields(fields: dict[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in fields.items() if name not in _IDS)


def _table(terminal: Terminal, table: DataTable) -> None:
    """Print the figures first, and then all the words as one column."""
    figures, words = (
        [at for at, column in enumerate(table.columns) if column.holds == holds]
        for holds in ("figure", "words")
    )
    terminal.table(
        [table.columns[at].title.lower() for at in (*figures, words[0])],
        [
            [*(of_cell(row[at]) for at in figures), "  ".join(of_cell(row[at]) for at in words)]
            for row in table.rows
        ],
    )


def _lane(lane: Lane) -> list[str | list[str]]:
    indent = "  " * lane.depth
    below = [f"- {event.name} {of_fields(event.fields)}" for event in lane.events]
    for title, frames in lane.stacks.items():
        below += [f"{title}:", *(f"  {frame}" for frame in frames)]
    what = [indent + of_cell(lane.text), *(f"{indent}    {line}" for line in below)]
    return [duration(lane.start), lane.figure, what]
