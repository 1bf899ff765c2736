"""`otelhooks tail`: each event as it is recorded, and each subscriber call that went wrong."""

import time
from contextlib import suppress
from pathlib import Path

import click

from otelhooks.cli import recordings
from otelhooks.core.text import duration
from otelhooks.report.index.selection import Window
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.pieces import waterfalls, wording
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item, Labels
from otelhooks.report.render import text
from otelhooks.report.render.terminal import Terminal
from otelhooks.report.views import details

_FIRST_FEW = 20
_LOOK_EVERY = 0.25


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def tail(folder: Path) -> None:
    """Follow a recording: its events, and the subscriber calls that are slow, deny or fail.

    Each line starts with the time and the start of its trace's id, which `otelhooks show` takes.
    """
    index, terminal = recordings.opened(folder), Terminal()
    last_line, latest = None, 0
    with suppress(KeyboardInterrupt):
        while True:
            with terminal.held_back(), recordings.reading(index) as snapshot:
                new = _news(snapshot, last_line, latest)
                last_line = snapshot.line_numbers.stop - 1
                latest = max([latest, *(item.counts_at for item in new)])
                _print(terminal, snapshot, new)
            time.sleep(_LOOK_EVERY)


def _news(snapshot: Snapshot, last_line: int | None, latest: int) -> list[Item]:
    if last_line is None:
        return snapshot.all().matching(_is_told).first("newest", _FIRST_FEW)[::-1]
    if last_line in snapshot.line_numbers:
        return [item for item in snapshot.since_line(last_line) if _is_told(item.labels)]
    # The index has started again, as when a file is rotated, so only time tells what is new.
    later = snapshot.during(Window(since=latest + 1)).all().matching(_is_told)
    return later.first("newest", later.recorded)[::-1]


def _is_told(labels: Labels) -> bool:
    is_call = labels.origin == items.SPAN and labels.kind in (items.HOOK, items.STALL)
    return labels.origin == items.EVENT or (is_call and bool(wording.problems(labels)))


def _print(terminal: Terminal, snapshot: Snapshot, new: list[Item]) -> None:
    events = details.of_events(snapshot, (i for i in new if i.labels.origin == items.EVENT))
    for item in new:
        labels = item.labels
        if labels.origin == items.SPAN:
            trouble = text.of_cell(wording.problems(labels))
            what = f"{labels.name} on {labels.event} took {duration(item.time / 1e9)}  {trouble}"
        else:
            event = events.get((item.at, labels.event))
            fields = waterfalls.fields(event.attributes if event else {})
            what = f"{labels.event}  {text.of_fields(fields)}"
        is_wrong = labels.origin == items.SPAN or labels.denied_by or labels.error
        when = wording.clock(item.at, "milliseconds").partition(" ")[2]
        terminal.line(f"{when}  {item.trace[:8]:8}  {what}".rstrip(), "yellow" if is_wrong else "")
