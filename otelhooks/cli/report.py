"""`otelhooks report`: who was slow, where and why; and whether that has got worse."""

import json
import os
import re
from functools import partial
from pathlib import Path

import click

from otelhooks.cli import recordings
from otelhooks.core.text import duration, printable
from otelhooks.report.index.selection import Window
from otelhooks.report.pages import times
from otelhooks.report.pages.pieces import wording
from otelhooks.report.render import as_json, text
from otelhooks.report.render.html.document import one_file
from otelhooks.report.render.terminal import Terminal
from otelhooks.report.views import comparison
from otelhooks.report.views.recording import has_anything
from otelhooks.report.views.subscribers import SubscriberSummary, subscribers

_NO_CALLS = (
    "the recording has no subscriber calls, so --fail-over had nothing to check. "
    "`otelhooks doctor` lists what is timed; a bus of your own needs --bus"
)
_NONE_IN_BOTH = "no subscriber was called in both recordings, so --fail-slower had nothing to check"


def _seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is not None and times.seconds_in(text) is None:
        raise click.BadParameter(f"give a time with its unit, such as 100ms or 2s, not {text!r}")
    return None if text is None else times.seconds_in(text)


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> int:
    try:
        return 0 if text is None else times.moment(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _share(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is not None and not re.fullmatch(r"\d+(\.\d+)? ?%", text.strip()):
        raise click.BadParameter(f"give a percentage, such as 20%, not {text!r}")
    return None if text is None else float(text.strip()[:-1]) / 100


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--html", metavar="FILE", help="Also write the page of `view`, as one file.")
@click.option("--json", "in_json", is_flag=True, help="Print JSON, with times in seconds.")
@click.option("--since", metavar="10m|DATE", callback=_moment, help="Only from then on.")
@click.option(
    "--against",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Compare with an earlier recording.",
)
@click.option(
    "--fail-slower",
    metavar="20%",
    callback=_share,
    help="Exit 1 if a subscriber got that much slower.",
)
@click.option(
    "--fail-over",
    metavar="TIME",
    callback=_seconds,
    help="Exit 1 if any call took longer, or there was none.",
)
@click.option(
    "--top", type=click.IntRange(1, 10**6), default=20, metavar="N", help="Rows to a table."
)
def report(
    folder: Path,
    html: str | None,
    in_json: bool,
    since: int,
    against: Path | None,
    fail_slower: float | None,
    fail_over: float | None,
    top: int,
) -> int:
    """Rank the subscribers in a recording by the time that they took.

    FOLDER is what `otelhooks run --out` or the Collector's file exporter wrote, or one file of it.
    """
    if fail_slower is not None and against is None:
        raise click.UsageError("--fail-slower needs --against, with the recording to compare with")
    before = None
    if against is not None:
        with recordings.reading(recordings.opened(against)) as snapshot:
            before = comparison.timings(subscribers(snapshot))

    out = Terminal(max_rows=top)
    # Printed afterwards, so that a pager which waits doesn't keep the index from other commands.
    with out.held_back(), recordings.reading(recordings.opened(folder)) as whole:
        snapshot = whole.during(Window(since))
        if not has_anything(snapshot):
            end, start = wording.clock(snapshot.end), wording.clock(since)
            raise recordings.nothing(f"the recording ends at {end}, and --since is {start}")
        rows = subscribers(snapshot)
        changes = None if before is None else comparison.changes(before, comparison.timings(rows))
        if html:
            _write_privately(html, one_file(snapshot, folder.resolve().name))
        if in_json:
            found = as_json.report(snapshot, rows, changes)
        else:
            text.print_report(out, snapshot, rows, top)
            text.print_changes(out, changes or [])
        failures = [*_too_long(rows, fail_over), *_slower(changes or [], fail_slower)]
    if in_json:
        click.echo(json.dumps(found, indent=2))
    for failure in failures[:top]:
        click.echo(printable(f"otelhooks: {failure}"), err=True)
    return int(bool(failures))


def _too_long(rows: list[SubscriberSummary], limit: float | None) -> list[str]:
    if limit is None:
        return []
    if not any(row.spread.count for row in rows):
        return [_NO_CALLS]
    return [f"{row.name} took {duration(row.spread.max)}" for row in rows if row.spread.max > limit]


def _slower(changes: list[comparison.SubscriberChange], share: float | None) -> list[str]:
    if share is None:
        return []
    if not any(row.calls_before and row.calls_after for row in changes):
        return [_NONE_IN_BOTH]
    return [
        f"{row.name} went from {duration(row.before or 0)} to {duration(row.after or 0)} a call"
        for row in changes
        if row.is_slower(share)
    ]


def _write_privately(file: str, text: str) -> None:
    """Write a file that only its owner can read, since the page shows the recording's data."""
    with open(file, "wb", opener=partial(os.open, mode=0o600)) as out:
        out.write(text.encode(errors="replace"))
