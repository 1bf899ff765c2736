"""A page as HTML."""

from otelhooks.core.text import duration
from otelhooks.report.pages import parts
from otelhooks.report.pages.parts import Cell, Column, Lane, Page, Part, Table, Text
from otelhooks.report.render.html import charts
from otelhooks.report.render.html.markup import Html, joined, tag

_MAX_INDENT = 8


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
        case Table():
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
        case parts.Finding():
            return _finding(part)
        case parts.Waterfall():
            return _waterfall(part)
        case parts.Distribution() | parts.Split():
            return charts.large(part)


def _cell(cell: Cell) -> Html:
    pieces = (_text(piece) if isinstance(piece, Text) else charts.small(piece) for piece in cell)
    return Html(" ".join(pieces))


def _text(text: Text) -> Html:
    style = f"badge {text.style}" if text.is_badge else text.style or None
    if text.to is None:
        return tag("span", text.text, class_="zero" if text.value in (0, -1) else style)
    return tag("a", text.text, href=f"#{text.to}", class_=style)


def _table(table: Table) -> Html:
    headings = tag("tr", *(_heading(column, table.sorts) for column in table.columns))
    rows = (tag("tr", *map(_data, row, table.columns)) for row in table.rows)
    whole = tag("table", tag("thead", headings), tag("tbody", *rows))
    return tag("div", whole, class_="card table" if table.sorts else "card table list")


def _heading(column: Column, sorts: bool) -> Html:
    title = tag("button", column.title) if sorts and column.holds != "picture" else column.title
    return tag("th", title, class_=column.holds, scope="col")


def _data(cell: Cell, column: Column) -> Html:
    value = next((piece.value for piece in cell if isinstance(piece, Text)), None)
    label = column.title if column.holds == "figure" else None
    return tag("td", _cell(cell), class_=column.holds, data_label=label, data_value=value)


def _finding(finding: parts.Finding) -> Html:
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
    if lane.moments:
        inside["Events"] = tag("ol", *map(_moment, lane.moments))
    if lane.fields:
        inside["Attributes"] = _fields(lane.fields)
    titled = (joined(tag("h3", title), content) for title, content in inside.items())
    return tag("details", summary, tag("div", *titled, class_="inside"), data_span=lane.id)


def _moment(moment: parts.Moment) -> Html:
    when = f" at {duration(moment.offset)}"
    return tag("li", tag("b", moment.name), when, _fields(moment.fields))


def _fields(fields: dict[str, str]) -> Html:
    pairs = (tag("div", tag("dt", name), tag("dd", value)) for name, value in fields.items())
    return tag("dl", *pairs, class_="fields")
