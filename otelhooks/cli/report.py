"""`otelhooks report`: who was slow, where and why; and whether that has got worse."""

import json
import os
import re
from functools import partial
from pathlib import Path

import click

from otelhooks.cli import recordings
from otelhooks.core.text import printable
from otelhooks.report.index.selection import Window
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.index.store import END_OF_TIME
from otelhooks.report.pages import times
from otelhooks.report.pages.parts import Note, Text
from otelhooks.report.pages.pieces import windows
from otelhooks.report.render import as_json, markdown, text
from otelhooks.report.render.html.document import one_file
from otelhooks.report.render.terminal import Terminal
from otelhooks.report.views import checks, comparison, recording
from otelhooks.report.views.subscribers import SubscriberSummary, subscribers

_MAX_NAMES = 5


def _seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is not None and times.seconds_in(text) is None:
        raise click.BadParameter(f"give a time with its unit, such as 100ms or 2s, not {text!r}")
    return None if text is None else times.seconds_in(text)


def _share(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is not None and not re.fullmatch(r"\d+(\.\d+)? ?%", text.strip()):
        raise click.BadParameter(f"give a percentage, such as 20%, not {text!r}")
    return None if text is None else float(text.strip()[:-1]) / 100


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--html", metavar="FILE", help="Also write the page of `view`, as one file.")
@click.option("--json", "in_json", is_flag=True, help="Print JSON, with times in seconds.")
@click.option("--markdown", "in_markdown", is_flag=True, help="Print a summary for a pull request.")
@recordings.window_options
@click.option(
    "--against",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Compare with an earlier recording, or with FOLDER itself before --since.",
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
    "--ignore",
    metavar="NAME",
    multiple=True,
    help="A subscriber for the --fail flags to leave out. Takes * and ?, and may be repeated.",
)
@click.option(
    "--top", type=click.IntRange(1, 10**6), default=20, metavar="N", help="Rows to a table."
)
def report(
    folder: Path,
    html: str | None,
    in_json: bool,
    in_markdown: bool,
    since: int | None,
    until: int | None,
    against: Path | None,
    fail_slower: float | None,
    fail_over: float | None,
    ignore: tuple[str, ...],
    top: int,
) -> int:
    """Rank the subscribers in a recording by the time that they took.

    FOLDER is what `otelhooks run --out` or the Collector's file exporter wrote, or one file of it.
    """
    if fail_slower is not None and against is None:
        raise click.UsageError("--fail-slower needs --against, with the recording to compare with")
    if in_json and in_markdown:
        raise click.UsageError("give --json or --markdown, not both")
    window = recordings.window(since, until)
    index = recordings.opened(folder)
    before, remarks = None, []
    if window != Window():
        remarks.append(Note([Text(f"This is only what happened{windows.in_words(window)}.")]))
    if against is not None:
        before, on_that_side = _earlier_side(against, folder, since)
        remarks += on_that_side

    out = Terminal(max_rows=top)
    # Printed afterwards, so that a pager which waits doesn't keep the index from other commands.
    with out.held_back(), recordings.reading(index) as whole:
        snapshot = recordings.during(whole, window)
        rows = subscribers(snapshot)
        changes = None if before is None else comparison.changes(before, comparison.timings(rows))
        unmatched = checks.ignore(ignore, rows, changes or [])
        remarks += _ignored(rows)
        verdicts = [] if fail_over is None else [checks.fail_over(snapshot, fail_over, ignore)]
        if fail_slower is not None:
            verdicts.append(checks.fail_slower(changes or [], fail_slower))
        if html:
            _write_privately(html, one_file(snapshot, folder.resolve().name))
        if in_json:
            found = as_json.report(snapshot, rows, changes) | _window_as_json(snapshot)
            if verdicts:
                found["checks"] = [_verdict_as_json(verdict) for verdict in verdicts]
            document = json.dumps(found, indent=2) + "\n"
        elif in_markdown:
            remarks += [Note([Text(warning)], is_warning=True) for warning in unmatched]
            document = markdown.summary(snapshot, changes, verdicts, remarks, fail_slower, top)
        else:
            text.print_report(out, snapshot, rows, top)
            for remark in remarks:
                text.print_part(out, remark)
            text.print_changes(out, changes or [])
    if in_json or in_markdown:
        click.echo(document.encode(), nl=False)  # GitHub reads UTF-8, whatever the locale is.
    failures = [failure for verdict in verdicts for failure in verdict.failures]
    for complaint in (*unmatched, *failures[:top]):
        click.echo(printable(f"otelhooks: {complaint}"), err=True)
    return int(bool(failures))


def _earlier_side(
    against: Path, folder: Path, since: int | None
) -> tuple[dict[str, comparison.SubscriberTiming], list[Note]]:
    """The timings to compare with, and notes on them. No call is ever on both sides."""
    index = recordings.opened(against)
    window, remarks = Window(), []
    if recordings.overlap(against, folder):
        if since is None:
            raise click.UsageError("to compare a recording with itself, say where to cut: --since")
        window = Window(until=since)
        remarks.append(
            Note([Text(f"It is compared with what happened{windows.in_words(window)}.")])
        )
    with recordings.reading(index) as whole:
        snapshot = recordings.during(whole, window, "on the side before --since, ")
        return comparison.timings(subscribers(snapshot)), remarks


def _ignored(rows: list[SubscriberSummary]) -> list[Note]:
    """Name them, since their rows may be far down the table."""
    names = sorted({row.name for row in rows if row.is_ignored})
    more = [f"and {len(names) - _MAX_NAMES:,} more"] * (len(names) > _MAX_NAMES)
    listed = ", ".join([*names[:_MAX_NAMES], *more])
    return [Note([Text(f"Ignored by the checks: {listed}")])] if names else []


def _verdict_as_json(verdict: checks.CheckResult) -> as_json.Json:
    return {"flag": verdict.flag, "passed": not verdict.failures, "failures": verdict.failures}


def _window_as_json(snapshot: Snapshot) -> as_json.Json:
    if snapshot.window == Window():
        return {}
    since, until = (at / 1e9 if 0 < at < END_OF_TIME else None for at in snapshot.window)
    calls, events = recording.at_the_edges(snapshot)
    left_out = {"calls_left_out": calls, "events_left_out": events}
    unsure = {"max_may_be_too_low": sorted({row.name for row in windows.with_unsure_max(snapshot)})}
    return {"window": {"since": since, "until": until, **left_out, **unsure}}


def _write_privately(file: str, text: str) -> None:
    """Write a file that only its owner can read, since the page shows the recording's data."""
    with open(file, "wb", opener=partial(os.open, mode=0o600)) as out:
        out.write(text.encode(errors="replace"))
