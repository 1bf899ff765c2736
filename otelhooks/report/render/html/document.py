"""The HTML document around the pages: for the live page, or with its pages saved in it."""

import base64
import hashlib
import heapq
import itertools
import json
import re
import time
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from string import Template

from otelhooks.core.text import some
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages import site
from otelhooks.report.pages.addresses import Address
from otelhooks.report.pages.parts import (
    Cell,
    Choices,
    DataTable,
    FindingCard,
    Note,
    Page,
    Part,
    Text,
    Waterfall,
)
from otelhooks.report.pages.pieces import windows
from otelhooks.report.pages.site import TABS
from otelhooks.report.render.html.pages import as_html

MAX_PAGES = 500
MAX_CHARACTERS = 5_000_000
MAX_SECONDS = 15
_PAGES_BY_ID = ("/trace", "/run", "/task", "/job")


def document(name: str, saved: dict[str, object] | None = None) -> str:
    """The whole HTML document. It asks the server for its pages, unless they are `saved` in it."""
    script, style, frame = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8")
        for kind in ("js", "css", "html")
    )
    return Template(frame).substitute(
        name=escape(name),
        tabs="".join(f'<a href="#{path}">{title}</a>' for path, (title, _) in TABS.items()),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        connect="'self'" if saved is None else "'none'",
        style=style,
        # Escape `</script` and `<!`, which could end the JSON's element or hide its end.
        saved=re.sub(
            "<(?=/script|!)", r"\\u003c", json.dumps(saved, ensure_ascii=False), flags=re.I
        ),
    )


def one_file(snapshot: Snapshot, name: str) -> str:
    """The file for `report --html`, with as many pages as it can hold.

    Pages are saved in order of their distance from the tabs. Links near the top of a table count as
    closer, so every list has its first few rows saved.
    """
    order = itertools.count()
    queue = [(0, next(order), tab) for tab in site.TABS]
    pages: dict[str, str] = {}
    room, deadline = MAX_CHARACTERS, time.monotonic() + MAX_SECONDS
    while queue and len(pages) < MAX_PAGES:
        if len(pages) >= len(site.TABS) and (room <= 0 or time.monotonic() > deadline):
            break
        distance, _, link = heapq.heappop(queue)
        if (key := _key(link)) not in pages:
            page = site.page_at(snapshot, link)
            pages[key] = as_html(page)
            room -= len(pages[key])
            for steps, further in _links(page):
                heapq.heappush(queue, (distance + steps, next(order), further))
    left_out = {_key(link) for _, _, link in queue} - pages.keys()
    return document(name, {"pages": pages, "note": _note(snapshot, list(pages), left_out)})


def _key(link: str) -> str:
    """The link without its span: a trace is saved once, whichever of its spans is asked for."""
    return Address(link).with_values(span=None)


def _links(page: Page) -> Iterator[tuple[int, str]]:
    """The page's links, each with how much it adds to the distance."""
    for section in page.sections:
        for part in section.parts:
            for steps, cell in _cells(part):
                for piece in cell:
                    if isinstance(piece, Text) and piece.to and "since=" not in piece.to:
                        yield steps + ("rows=" in piece.to) * MAX_PAGES, piece.to
    yield from ((2, text.to) for text in page.lead if isinstance(text, Text) and text.to)


def _cells(part: Part) -> list[tuple[int, Cell]]:
    match part:
        case FindingCard():
            return [(1, [*part.links, *part.text])]
        case DataTable():
            return [
                (_steps_to(part, place), cell)
                for place, row in enumerate(part.rows)
                for cell in row
            ]
        case Waterfall():
            return [(3 + place, lane.text) for place, lane in enumerate(part.lanes)]
        case Choices():
            return [(3, part.choices)]
        case Note():
            return [(3, part.text)]
    return []


def _steps_to(table: DataTable, place: int) -> int:
    """The distance of a row's links. Sums, and calls that went wrong, are nearer than the rest."""
    texts = [piece for cell in table.rows[place] for piece in cell if isinstance(piece, Text)]
    if table.sorts or any(text.style in ("failed", "denied", "slow") for text in texts):
        return 1 + place // 4
    return 4 + 2 * place


def _note(snapshot: Snapshot, kept: list[str], left_out: set[str]) -> str:
    paths = [Address(link).path for link in kept]
    held = ", ".join(some(n, path[1:]) for path in _PAGES_BY_ID if (n := paths.count(path)))
    when = windows.in_words(snapshot.window)
    lost = (
        f"It leaves out the rest, and {some(len(left_out), 'link')} to them lead nowhere."
        if left_out
        else "Nothing that it lists is left out."
    )
    return (
        f"This file holds the tables{when}, the top of each list, and {held or 'no traces'}. "
        f"{lost} To search all of the recording or narrow it by time, use otelhooks view."
    )
