"""A page as HTML. Every string goes through `_tag`, which escapes all but what it made itself."""

import math
from collections.abc import Iterable
from html import escape

from otelhooks.core.text import duration
from otelhooks.report.pages.parts import (
    Cell,
    Choices,
    Distribution,
    Facts,
    Finding,
    Lane,
    Moment,
    Note,
    Page,
    Part,
    Split,
    Table,
    Text,
    Waterfall,
)
from otelhooks.report.views.spreads import Bucket

_MAX_INDENT = 8


class Html(str):
    """Markup, as opposed to text."""


def of_page(page: Page) -> Html:
    sections = [
        _tag("section", section.title and _tag("h2", section.title), *map(_part, section.parts))
        for section in page.sections
        if section.parts
    ]
    return _tag(
        "article",
        _tag("h1", page.title, tabindex=-1),
        _tag("p", *_cell(page.lead), class_="lead") if page.lead else "",
        *sections,
        data_tab=page.tab,
        data_narrows=page.can_narrow or None,
    )


def _tag(name: str, *children: str, **attributes: object) -> Html:
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    inside = "".join(child if isinstance(child, Html) else escape(child) for child in children)
    return Html(f"<{name}{written}>{inside}</{name}>")


def _part(part: Part) -> Html:
    match part:
        case Table():
            return _table(part)
        case Note():
            return _tag("p", *_cell(part.text), class_="warning" if part.is_warning else "note")
        case Facts():
            facts = (_tag("div", _tag("dt", n), _tag("dd", _text(fact))) for n, fact in part.facts)
            return _tag("dl", *facts, class_="facts")
        case Choices():
            links = (
                _text(c) if c.to else _tag("b", c.text, aria_current="true") for c in part.choices
            )
            return _tag("p", _tag("span", part.title), *links, class_="choices")
        case Finding():
            return _finding(part)
        case Waterfall():
            return _waterfall(part)
        case Distribution():
            return _labelled_buckets(part.buckets)
        case Split():
            return _tag("div", _split(part), _legend(part), class_="card")


def _cell(cell: Cell) -> Iterable[str]:
    for piece in cell:
        if isinstance(piece, Text):
            yield from (_text(piece), " ") if piece.text else ()
        else:
            yield _small_split(piece) if isinstance(piece, Split) else _small_buckets(piece.buckets)


def _text(text: Text) -> Html:
    is_badge = text.style in ("failed", "slow", "denied", "quiet")
    style = f"badge {text.style}" if is_badge else text.style or None
    if text.to is None:
        return _tag("span", text.text, class_="zero" if text.value in (0, -1) else style)
    return _tag("a", text.text, href=f"#{text.to}", class_=style)


def _table(table: Table) -> Html:
    headings = [
        _tag(
            "th",
            _tag("button", column.title)
            if table.sorts and column.holds != "picture"
            else column.title,
            class_=column.holds,
            scope="col",
        )
        for column in table.columns
    ]
    rows = [
        _tag(
            "tr",
            *(
                _td(cell, column.title, column.holds)
                for cell, column in zip(row, table.columns, strict=True)
            ),
        )
        for row in table.rows
    ]
    whole = _tag("table", _tag("thead", _tag("tr", *headings)), _tag("tbody", *rows))
    return _tag("div", whole, class_="card table" if table.sorts else "card table list")


def _td(cell: Cell, title: str, holds: str) -> Html:
    value = next((piece.value for piece in cell if isinstance(piece, Text)), None)
    label = title if holds == "figure" else None
    return _tag("td", *_cell(cell), class_=holds, data_label=label, data_value=value)


def _finding(finding: Finding) -> Html:
    body = _tag(
        "div",
        _tag("p", *_cell(finding.text)),
        _tag("pre", "\n".join(finding.stack)) if len(finding.stack) > 1 else "",
        finding.advice and _tag("p", finding.advice, class_="note"),
    )
    label = _text(Text(finding.label, style=finding.tone))
    links = _tag("p", *map(_text, finding.links), class_="links")
    return _tag("div", _tag("div", label), body, links, class_=f"finding {finding.tone}")


def _waterfall(waterfall: Waterfall) -> Html:
    ends = _tag("span", "0"), _tag("span", duration(waterfall.length))
    axis = _tag("div", _tag("span"), _tag("span", *ends, class_="axis"), class_="lane")
    lanes = (_lane(lane, waterfall.length or 1) for lane in waterfall.lanes)
    return _tag("div", axis, *lanes, class_="card waterfall")


def _lane(lane: Lane, whole: float) -> Html:
    start = min(lane.start / whole, 1)
    place = f"left:{start:.2%};width:{min(lane.length / whole, 1 - start):.2%}"
    summary = _tag(
        "summary",
        _tag(
            "span",
            *_cell(lane.text),
            class_="label",
            style=f"--depth:{min(lane.depth, _MAX_INDENT)}",
        ),
        _tag("span", _tag("i", class_=lane.look, style=place), class_="track"),
        _tag("span", lane.figure, class_="figure"),
        class_="lane",
    )
    inside = [
        *(
            Html(_tag("h3", title) + _tag("pre", "\n".join(lines)))
            for title, lines in lane.stacks.items()
        ),
        *([_tag("h3", "Events"), _tag("ol", *map(_moment, lane.moments))] if lane.moments else []),
        *([_tag("h3", "Attributes"), _fields(lane.fields)] if lane.fields else []),
    ]
    return _tag("details", summary, _tag("div", *inside, class_="inside"), data_span=lane.id)


def _moment(moment: Moment) -> Html:
    return _tag(
        "li", _tag("b", moment.name), f" at {duration(moment.offset)}", _fields(moment.fields)
    )


def _fields(fields: dict[str, str]) -> Html:
    pairs = (_tag("div", _tag("dt", name), _tag("dd", value)) for name, value in fields.items())
    return _tag("dl", *pairs, class_="fields")


def _split(split: Split) -> Html:
    whole = sum(split.shares.values()) or 1
    bars = (
        _tag("i", class_=part, style=f"width:{time / whole:.2%}")
        for part, time in split.shares.items()
    )
    return _tag("span", *bars, class_="split", aria_hidden="true")


def _small_split(split: Split) -> Html:
    whole = sum(split.shares.values()) or 1
    shares = [(part, time / whole) for part, time in split.shares.items()]
    said = ", ".join(f"{part} {share:.0%}" for part, share in shares if share >= 0.05)
    return Html(_split(split) + _tag("span", said, class_="aside"))


def _legend(split: Split) -> Html:
    whole = sum(split.shares.values()) or 1
    entries = (
        _tag(
            "li", _tag("i", class_=part), _tag("b", part), f" {duration(time)}, {time / whole:.0%}"
        )
        for part, time in split.shares.items()
    )
    return _tag("ul", *entries, class_="legend")


def _small_buckets(buckets: list[Bucket]) -> Html:
    """Both axes are logarithmic, so that one slow call shows beside a million quick ones."""

    def position(seconds: float | None) -> float:
        return math.log10(max(200 if seconds is None else seconds, 1e-6) / 1e-6) / math.log10(2e8)

    tallest = math.log1p(max((bucket.count for bucket in buckets), default=1))
    bars = []
    for bucket in buckets:
        left, height = position(bucket.above), 0.15 + 0.85 * math.log1p(bucket.count) / tallest
        width = position(bucket.up_to) - left
        bars.append(_tag("i", style=f"left:{left:.1%};width:{width:.1%};height:{height:.0%}"))
    return _tag("span", *bars, class_="spread", aria_hidden="true")


def _labelled_buckets(buckets: list[Bucket]) -> Html:
    most = max((bucket.count for bucket in buckets), default=1)
    rows = (
        _tag(
            "li",
            _tag(
                "span", f"{duration(b.above)} {f'to {duration(b.up_to)}' if b.up_to else 'or more'}"
            ),
            _tag("span", _tag("i", style=f"width:{b.count / most:.1%}"), class_="track"),
            _tag("span", f"{b.count:,}", class_="figure"),
        )
        for b in buckets
    )
    return _tag("ul", *rows, class_="card buckets", aria_label="How long they took")
