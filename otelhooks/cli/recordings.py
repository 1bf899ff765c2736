"""What the commands that read a recording share: opening it, and saying what is wrong with it."""

import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import click

from otelhooks.core.text import printable
from otelhooks.report.index.database import Index
from otelhooks.report.index.following import Progress
from otelhooks.report.index.selection import Window
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.index.store import END_OF_TIME
from otelhooks.report.pages import times
from otelhooks.report.pages.pieces import windows, wording
from otelhooks.report.reading.files import files_in
from otelhooks.report.views.recording import has_anything

Command = TypeVar("Command", bound=Callable[..., object])


def window_options(command: Command) -> Command:
    """Add `--since` and `--until`. Give their values to `window`."""
    for flag, says in (("--until", "Only before then."), ("--since", "Only from then on.")):
        command = click.option(flag, metavar="10m|DATE", callback=_moment, help=says)(command)
    return command


def window(since: int | None, until: int | None) -> Window:
    found = Window(since or 0, END_OF_TIME if until is None else until)
    if until is not None and found.since >= until:
        start, end = map(wording.clock, found)
        raise click.UsageError(
            f"--until must be later than --since, but {end} is not after {start}"
        )
    return found


def opened(folder: Path) -> Index:
    """The recording's index, brought up to date. The first time, this reads the whole recording."""
    with _index_errors():
        if not folder.exists():
            raise nothing(f"there is no folder {folder}")
        if not files_in(folder):
            hint = f"make one with: otelhooks run --out {folder} app.py"
            raise nothing(f"{folder} holds no recording (*.jsonl, *.json); {hint}")
        index = Index(folder)
        with _progress_bar() as progress, index.up_to_date(progress) as snapshot:
            readable, skipped = snapshot.readable_lines, snapshot.skipped_lines
            if not readable and not skipped:
                raise nothing(f"{folder} has no lines yet")
            if not readable:
                raise nothing("no line there is OTLP JSON, with one whole export request to a line")
            if not has_anything(snapshot):
                raise nothing("the recording has no otelhooks events or subscribers")
    return index


@contextmanager
def reading(index: Index) -> Iterator[Snapshot]:
    with _index_errors(), index.up_to_date() as snapshot:
        yield snapshot


def during(whole: Snapshot, window: Window, which: str = "") -> Snapshot:
    """The part of a recording in a window, which must not be empty."""
    snapshot = whole.during(window)
    if not has_anything(snapshot):
        raise nothing(which + windows.why_empty(snapshot))
    return snapshot


def overlap(one: Path, other: Path) -> bool:
    """Whether two recordings have a file in common."""
    ones, others = ({file.resolve() for file in files_in(each)} for each in (one, other))
    return bool(ones & others)


def nothing(why: str) -> click.UsageError:
    return click.UsageError(printable(f"nothing to report: {why}"))


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else times.moment(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@contextmanager
def _index_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        place = "$XDG_CACHE_HOME or ~/.cache"
        raise click.UsageError(f"the index, in {place}, failed: {error}; try again") from None


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
