"""A page as HTML. Every string is escaped, unless `tag` or `joined` made it."""

import math
from html import escape

from otelhooks.core.text import duration
from otelhooks.report.pages import parts
from otelhooks.report.pages.parts import (
    Cell,
    DataTable,
    Distribution,
    Lane,
    Page,
    Part,
    TableColumn,
    Text,
    TimeSplit,
)

_MAX_INDENT = 8


class Html(str):
    """Markup, as opposed to text."""


def tag(name: str, /, *children: str, **attributes: object) -> Html:
    """One element. `class_` is written as `class`, and `data_x` as `data-x`.

    An attribute whose value is None is left out.
    """
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{joined(*children)}</{name}>")


def joined(*children: str) -> Html:
    return Html("".join(child if isinstance(child, Html) else escape(child) for child in children))


def as_html(page: Page) -> Html:
    sections = [
        tag("section", section.title and tag("h2", section.title), *map(_part, section.parts))
        for section in page.sections
        if section.parts
    ]
    title = tag("h1", page.title, tabindex=-1)
    lead = tag("p", _cell(page.lead), class_="lead") if page.lead else ""
    narrows = page.can_narrow or None
    return tag("article", title, lead, *sections, data_tab=page.tab, data_narrows=narrows)


def _part(part: Part) -> Html:
    match part:
        case DataTable():
            return _table(part)
        case parts.Note():
            return tag("p", _cell(part.text), class_="warning" if part.is_warning else "note")
        case parts.Facts():
            facts = (tag("div", tag("dt", n), tag("dd", _text(fact))) for n, fact in part.facts)
            return tag("dl", *facts, class_="facts")
        case parts.Choices():
            links = (
                _text(c) if c.to else tag("b", c.text, aria_current="true") for c in part.choices
            )
            return tag("p", tag("span", part.title), *links, class_="choices")
        case parts.FindingCard():
            return _finding(part)
        case parts.Waterfall():
            return _waterfall(part)
        case Distribution() | TimeSplit():
            return _large_chart(part)


def _cell(cell: Cell) -> Html:
    pieces = (_text(piece) if isinstance(piece, Text) else _small_chart(piece) for piece in cell)
    return Html(" ".join(pieces))


def _text(text: Text) -> Html:
    style = f"badge {text.style}" if text.is_badge else text.style or None
    if text.to is None:
        return tag("span", text.text, class_="zero" if text.value in (0, -1) else style)
    return tag("a", text.text, href=f"#{text.to}", class_=style)


def _table(table: DataTable) -> Html:
    headings = tag("tr", *(_heading(column, table.sorts) for column in table.columns))
    rows = (tag("tr", *map(_data, row, table.columns)) for row in table.rows)
    whole = tag("table", tag("thead", headings), tag("tbody", *rows))
    return tag("div", whole, class_="card table" if table.sorts else "card table list")


def _heading(column: TableColumn, sorts: bool) -> Html:
    title = tag("button", column.title) if sorts and column.holds != "picture" else column.title
    return tag("th", title, class_=column.holds, scope="col")


def _data(cell: Cell, column: TableColumn) -> Html:
    value = next((piece.value for piece in cell if isinstance(piece, Text)), None)
    label = column.title if column.holds == "figure" else None
    return tag("td", _cell(cell), class_=column.holds, data_label=label, data_value=value)


def _finding(finding: parts.FindingCard) -> Html:
    body = tag(
        "div",
        tag("p", _cell(finding.text)),
        tag("pre", "\n".join(finding.stack)) if len(finding.stack) > 1 else "",
        finding.advice and tag("p", finding.advice, class_="note"),
    )
    label = tag("div", _text(Text(finding.label, style=finding.tone)))
    return tag("div", label, body, tag("p", _cell(finding.links), class_="links"), class_="finding")


def _waterfall(waterfall: parts.Waterfall) -> Html:
    ends = tag("span", "0"), tag("span", duration(waterfall.length))
    axis = tag("div", tag("span"), tag("span", *ends, class_="axis"), class_="lane")
    lanes = (_lane(lane, waterfall.length or 1) for lane in waterfall.lanes)
    return tag("div", axis, *lanes, class_="card waterfall")


def _lane(lane: Lane, whole: float) -> Html:
    start, indent = min(lane.start / whole, 1), min(lane.depth, _MAX_INDENT)
    place = f"left:{start:.2%};width:{min(lane.length / whole, 1 - start):.2%}"
    summary = tag(
        "summary",
        tag("span", _cell(lane.text), class_="label", style=f"--depth:{indent}"),
        tag("span", tag("i", class_=lane.look, style=place), class_="track"),
        tag("span", lane.figure, class_="figure"),
        class_="lane",
    )
    inside = {title: tag("pre", "\n".join(lines)) for title, lines in lane.stacks.items()}
    if lane.events:
        inside["Events"] = tag("ol", *map(_lane_event, lane.events))
    if lane.fields:
        inside["Attributes"] = _fields(lane.fields)
    titled = (joined(tag("h3", title), content) for title, content in inside.items())
    return tag("details", summary, tag("div", *titled, class_="inside"), data_span=lane.id)


def _lane_event(event: parts.LaneEvent) -> Html:
    when = f" at {duration(event.offset)}"
    return tag("li", tag("b", event.name), when, _fields(event.fields))


def _fields(fields: dict[str, str]) -> Html:
    pairs = (tag("div", tag("dt", name), tag("dd", value)) for name, value in fields.items())
    return tag("dl", *pairs, class_="fields")


def _large_chart(chart: TimeSplit | Distribution) -> Html:
    if isinstance(chart, Distribution):
        return _labelled_buckets(chart)
    legend = (
        tag("li", tag("i", class_=part), tag("b", part), f" {duration(time)}, {share:.0%}")
        for part, time, share in chart.parts()
    )
    return tag("div", _bar(chart), tag("ul", *legend, class_="legend"), class_="card")


def _small_chart(chart: TimeSplit | Distribution) -> Html:
    if isinstance(chart, Distribution):
        return _small_buckets(chart)
    legend_text = ", ".join(
        f"{part} {share:.0%}" for part, _, share in chart.parts() if share >= 0.05
    )
    return joined(_bar(chart), tag("span", legend_text, class_="aside"))


def _bar(split: TimeSplit) -> Html:
    bars = (tag("i", class_=part, style=f"width:{share:.2%}") for part, _, share in split.parts())
    return tag("span", *bars, class_="split", aria_hidden="true")


def _labelled_buckets(distribution: Distribution) -> Html:
    most, rows = max((bucket.count for bucket in distribution.buckets), default=1), []
    for bucket in distribution.buckets:
        end = f"to {duration(bucket.up_to)}" if bucket.up_to else "or more"
        label = tag("span", f"{duration(bucket.above)} {end}")
        track = tag("span", tag("i", style=f"width:{bucket.count / most:.1%}"), class_="track")
        rows.append(tag("li", label, track, tag("span", f"{bucket.count:,}", class_="figure")))
    return tag("ul", *rows, class_="card buckets", aria_label="How long they took")


def _small_buckets(distribution: Distribution) -> Html:
    """A tiny histogram. Its axes are logarithmic, so one slow call shows beside a million quick."""
    tallest = math.log1p(max((bucket.count for bucket in distribution.buckets), default=1))
    bars = []
    for bucket in distribution.buckets:
        left, right = _position(bucket.above), _position(bucket.up_to or 200)
        height = 0.15 + 0.85 * math.log1p(bucket.count) / tallest
        bars.append(tag("i", style=f"left:{left:.1%};width:{right - left:.1%};height:{height:.0%}"))
    return tag("span", *bars, class_="spread", aria_hidden="true")


def _position(seconds: float) -> float:
    """A time's place on the axis: from 0 at a microsecond to 1 at 200 seconds."""
    return math.log(max(seconds, 1e-6) / 1e-6) / math.log(200 / 1e-6)
