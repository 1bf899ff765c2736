"""Tables with one row for each call, run or event. Each row opens its trace."""

from otelhooks.report.pages.addresses import to_item
from otelhooks.report.pages.parts import (
    Cell,
    DataTable,
    TableColumn,
    Text,
    TimeSplit,
    figure_columns,
    text_column,
)
from otelhooks.report.pages.pieces import wording
from otelhooks.report.reading import events, items
from otelhooks.report.reading.items import Item
from otelhooks.report.views import recording
from otelhooks.report.views.operations import RunSummary
from otelhooks.report.views.spending import has_prices


def table(kind: str, found: list[Item]) -> DataTable:
    if kind == items.RUN:
        return runs(found)
    is_timed, has_tokens = kind not in (items.DENIAL, recording.EVENT), kind == items.MODEL
    columns = [text_column("What"), text_column("Details"), TableColumn("When")]
    if is_timed:
        columns.append(TableColumn("Duration"))
    if has_tokens:
        columns.append(TableColumn("Tokens"))
    rows = []
    for item in found:
        cells: list[Cell] = [
            [Text(subject(item), to_item(item), "name"), *_context(item)],
            [*wording.owner_link(item), *wording.problems(item.labels), *wording.queries(item)],
            [_when(item)],
        ]
        if is_timed:
            cells.append([time_of(item)])
        if has_tokens:
            cells.append([wording.number(item.tokens)])
        rows.append(cells)
    return DataTable(columns, rows, sorts=False)


def runs(found: list[Item]) -> DataTable:
    titles = ["Started", "Duration", "Denials", "Errors", "Tokens", *["Cost"] * has_prices()]
    columns = [
        text_column("Run"),
        text_column("Ended"),
        *figure_columns(*titles),
        TableColumn("Where its time went", "picture"),
    ]
    return DataTable(columns, [_run(RunSummary(item)) for item in found], sorts=False)


def subject(item: Item) -> str:
    labels = item.labels
    if labels.kind == items.STAY:
        status = wording.status(labels.place, labels.name)
        if labels.event == events.MOVED:
            return f"{labels.left} → {status}" if labels.left else f"moved to {status}"
        return f"created in {status}" if labels.event == events.CREATED else "deleted"
    if labels.kind == items.OTHER:
        return labels.tool or labels.event
    return labels.name or "(unnamed)"


def _run(run: RunSummary) -> list[Cell]:
    item, link = run.item, to_item(run.item)
    inside = " · inside another" if item.call else ""
    return [
        [Text(subject(item), link, "name"), Text(f"{item.key}{inside}", style="place")],
        wording.run_outcome(item.labels),
        [_when(item, "seconds")],
        [wording.time(item.length / 1e9)],
        *([wording.number(n, link)] for n in (run.totals.denials, run.totals.errors, item.tokens)),
        *[[wording.cost(run.spending)]] * has_prices(),
        [TimeSplit(run.times)],
    ]


def _context(item: Item) -> list[Text]:
    labels = item.labels
    if labels.kind in (items.HOOK, items.STALL) or labels.tool:
        return [Text(f"on {labels.event}", style="aside")]
    return [Text(f"in {labels.agent}", style="aside")] if labels.agent else []


def _when(item: Item, precision: str = "milliseconds") -> Text:
    return Text(wording.clock(item.at, precision), value=item.at)


def time_of(item: Item) -> Text:
    if item.labels.kind == items.STAY and item.labels.name and item.time == items.UNTIMED:
        return Text("still there")
    return wording.time(item.time / 1e9) if item.time >= 0 else wording.NOTHING
