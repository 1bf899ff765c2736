"""Tables with one row for each call, run or event. Each row opens its trace."""

from otelhooks.report.pages.addresses import to_item
from otelhooks.report.pages.parts import Cell, Column, Split, Table, Text, figures, words
from otelhooks.report.pages.pieces import wording
from otelhooks.report.reading import events, items
from otelhooks.report.reading.items import Item
from otelhooks.report.views import recording
from otelhooks.report.views.operations import Run
from otelhooks.report.views.spending import has_prices


def table(kind: str, found: list[Item]) -> Table:
    if kind == items.RUN:
        return runs(found)
    is_timed, has_tokens = kind not in (items.DENIAL, recording.EVENT), kind == items.MODEL
    columns = figures("When", *["Duration"] * is_timed, *["Tokens"] * has_tokens)
    return Table(
        [words("What"), words("Details"), *columns],
        [
            [
                [Text(subject(item), to_item(item), "name"), *_context(item)],
                [*wording.owner(item), *wording.trouble(item.labels)],
                [_when(item)],
                *[[_time(item)]] * is_timed,
                *[[wording.number(item.tokens)]] * has_tokens,
            ]
            for item in found
        ],
        sorts=False,
    )


def runs(found: list[Item]) -> Table:
    titles = ["Started", "Duration", "Denials", "Errors", "Tokens", *["Cost"] * has_prices()]
    columns = [
        words("Run"),
        words("Ended"),
        *figures(*titles),
        Column("Where its time went", "picture"),
    ]
    return Table(columns, [_run(Run(item)) for item in found], sorts=False)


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


def _run(run: Run) -> list[Cell]:
    item, link = run.item, to_item(run.item)
    inside = " · inside another" if item.call else ""
    return [
        [Text(subject(item), link, "name"), Text(f"{item.key}{inside}", style="place")],
        wording.ending(item.labels),
        [_when(item, "seconds")],
        [wording.time(item.length / 1e9)],
        *([wording.number(n, link)] for n in (run.totals.denials, run.totals.errors, item.tokens)),
        *[[wording.cost(run.spending)]] * has_prices(),
        [Split(run.times)],
    ]


def _context(item: Item) -> list[Text]:
    labels = item.labels
    if labels.kind in (items.HOOK, items.STALL) or labels.tool:
        return [Text(f"on {labels.event}", style="aside")]
    return [Text(f"in {labels.agent}", style="aside")] if labels.agent else []


def _when(item: Item, precision: str = "milliseconds") -> Text:
    return Text(wording.clock(item.at, precision), value=item.at)


def _time(item: Item) -> Text:
    if item.labels.kind == items.STAY and item.labels.name and item.time == items.UNTIMED:
        return Text("still there")
    return wording.time(item.time / 1e9) if item.time >= 0 else wording.NOTHING
