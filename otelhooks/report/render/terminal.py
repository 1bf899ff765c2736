"""`otelhooks report` as text."""

from otelhooks.core.text import duration, some
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.parts import Part
from otelhooks.report.pages.pieces import findings, notes, slowness, tables
from otelhooks.report.reading import items
from otelhooks.report.render import text
from otelhooks.report.render.tables import Terminal
from otelhooks.report.views import boards, denials, jobs, operations, recording
from otelhooks.report.views.comparison import NOISE, Change
from otelhooks.report.views.subscribers import Subscriber


def print_report(
    terminal: Terminal, snapshot: Snapshot, subscribers: list[Subscriber], top: int
) -> None:
    events = some(sum(of.count for of in recording.events(snapshot).values()), "event")
    calls = some(sum(row.spread.count for row in subscribers), "call")
    seconds = recording.seconds(snapshot, any(row.spread.estimated for row in subscribers))
    who = some(len(subscribers), "subscriber")
    terminal.line(f"{events} and {calls} of {who}, in {duration(seconds)}", "bold")
    programs = recording.programs(snapshot)
    terminal.line(notes.about(programs))

    agents, models = operations.agents(snapshot), operations.models(snapshot)
    tools = operations.tools(snapshot)
    statuses = boards.statuses(snapshot)
    stuck = [row for row in boards.waiting(snapshot, statuses, top) if row.is_stuck]
    parts: list[Part] = [
        tables.subscribers(subscribers),
        *slowness.hung_and_slow(snapshot, subscribers, top),
        *findings.failed_open(subscribers, top),
        tables.denials(denials.denials(snapshot)),
        tables.operations(items.RUN, agents),
        tables.operations(items.MODEL, models),
        tables.operations(items.TOOL, tools),
        tables.statuses(statuses),
        tables.waiting(stuck),
        *notes.more(sum(status.now_stuck for status in statuses) - len(stuck), "that are stuck"),
        tables.jobs(jobs.jobs(snapshot)),
        tables.drops(recording.drops(snapshot)),
        tables.programs(programs if len(programs) > 1 else []),
        *notes.estimates([*subscribers[:top], *agents, *models, *tools, *statuses]),
        *notes.costs(models),
        *notes.of_recording(snapshot),
    ]
    for part in parts:
        text.print_part(terminal, part)


def print_changes(terminal: Terminal, changes: list[Change]) -> None:
    def times(*seconds: float | None) -> list[str]:
        return ["-" if each is None else duration(each) for each in seconds]

    rows = [
        [*times(c.max_before or None, c.max_after or None, c.before, c.after), _verdict(c), c.name]
        for c in changes
    ]
    titles = ["max before", "max now", "a call before", "a call now", "change", "subscriber"]
    terminal.table(titles, rows)


def _verdict(row: Change) -> str:
    if row.before is None or row.after is None:
        return "new" if row.before is None else "gone"
    if abs(row.gain) <= NOISE:
        return f"under {duration(NOISE)}"
    return (
        f"+{duration(row.gain)}" if row.gain > 9 * row.before else f"{row.gain / row.before:+.0%}"
    )
