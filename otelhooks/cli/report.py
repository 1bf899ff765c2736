"""`otelhooks report`: who was slow, where and why."""

import gc
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from otelhooks.core.text import duration, printable

_UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "min": 60}
_NO_CALLS = (
    "the recording has no subscriber calls, so --fail-over had nothing to check. "
    "`otelhooks doctor` lists what is timed; a bus of your own needs --bus"
)


def _seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([a-z]+)", text.strip().lower())
    if match is None or match[2] not in _UNITS:
        raise click.BadParameter(f"give a time with its unit, such as 100ms or 2s, not {text!r}")
    return float(match[1]) * _UNITS[match[2]]


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--html", metavar="FILE", help="Also write one self-contained page.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with times in seconds.")
@click.option(
    "--fail-over",
    metavar="TIME",
    callback=_seconds,
    help="Exit 1 if any call took longer, or there was none.",
)
@click.option("--top", type=click.IntRange(1), default=20, metavar="N", help="Rows to a table.")
def report(folder: Path, html: str | None, as_json: bool, fail_over: float | None, top: int) -> int:
    """Rank the subscribers in a recording by the time that they took.

    FOLDER is what `otelhooks run --out` or the Collector's file exporter wrote, or one file of it.
    """
    from otelhooks.report import reader
    from otelhooks.report.analysis import Analysis
    from otelhooks.report.render import page, terminal
    from otelhooks.report.views import traces

    gc.disable()  # Parsed JSON has no cycles, and looking for them would take half the time.
    try:
        files = reader.files_in(folder)
        with _progress(sum(file.stat().st_size for file in files) * (2 if html else 1)) as advance:
            analysis = Analysis(files, advance)
            found = analysis.to_json()
            if html:
                slowest = traces.waterfalls(files, analysis.slowest_traces(), advance)
                timelines = analysis.boards.timelines(analysis.start, analysis.end)
                _write_privately(html, page.page(found, slowest, timelines))
    except reader.NothingToReport as error:
        raise click.UsageError(printable(f"nothing to report: {error}")) from None
    except OSError as error:
        raise click.UsageError(printable(f"{error.filename}: {error.strerror}")) from None

    if as_json:
        click.echo(json.dumps(found, indent=2))
    else:
        terminal.print_report(found, top)
    failures = [] if fail_over is None else _failures(found["subscribers"], fail_over)
    for failure in failures[:top]:
        click.echo(printable(f"otelhooks: {failure}"), err=True)
    return int(bool(failures))


def _failures(subscribers: list[dict[str, Any]], limit: float) -> list[str]:
    if not any(row["calls"] for row in subscribers):
        return [_NO_CALLS]
    return [f"{r['name']} took {duration(r['max'])}" for r in subscribers if r["max"] > limit]


@contextmanager
def _progress(size: int) -> Iterator[Callable[[int], object]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        yield partial(bar.advance, bar.add_task("Reading", total=size))


def _write_privately(file: str, text: str) -> None:
    """The page holds what the recording does."""
    with open(file, "w", encoding="utf-8", newline="", opener=partial(os.open, mode=0o600)) as out:
        out.write(text)
