"""`otelhooks attach`: time the subscribers of a process that is already running."""

import math
import os
import signal
import sys
from collections.abc import Callable

import click

from otelhooks import settings
from otelhooks.core.text import printable, some
from otelhooks.report.pages import times


def _seconds(_: click.Context, __: click.Parameter, text: str) -> float:
    if not (seconds := times.seconds_in(text)):
        raise click.BadParameter(f"give a time with its unit, such as 30s or 5m, not {text!r}")
    return seconds


@click.command()
@click.argument("pid", type=click.IntRange(1, 2**31 - 1))
@click.option(
    "--for", "seconds", metavar="30s", default="30s", callback=_seconds, help="For how long."
)
@click.option("--out", metavar="DIR", help=settings.FLAGS["out"].help)
def attach(pid: int, seconds: float, out: str | None) -> None:
    """Time a running process's subscribers, and then leave it as it was.

    Its Python children are timed too. Ctrl-C ends it early. It needs Python 3.14 or later.
    """
    _check_this_python()
    from otelhooks.attach.targets import CannotAttach
    from otelhooks.attach.visit import AttachRun
    from otelhooks.runtime.exit_summary import print_summary

    out = None if out is None else _made(out)
    visit = AttachRun(pid, out)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: visit.interrupt())
    try:
        with _Progress(pid, visit.results.calls) as progress:
            visit.run(seconds, progress.show)
    except CannotAttach as why:
        raise click.ClickException(printable(str(why))) from None
    if not visit.results:
        raise click.Abort
    print_summary(visit.results.finish(), settings.Settings(out=out), visit.notes())


def _check_this_python() -> None:
    if (version := sys.version_info[:2]) < (3, 14):
        raise click.ClickException(
            "attach needs Python 3.14 or later, here and in the process, and this is "
            + ".".join(map(str, version))
        )
    if os.name != "posix":
        raise click.ClickException("attach is not supported on Windows")
    if not vars(sys)["is_remote_debug_enabled"]():
        raise click.ClickException(
            "this Python has remote debugging disabled: by PYTHON_DISABLE_REMOTE_DEBUG, "
            "by -X disable-remote-debug, or when it was built"
        )


def _made(out: str) -> str:
    """Make the recording's folder now, so that a wrong one fails before anything is timed."""
    try:
        folder = str(settings.PARSERS["out"](out))
    except ValueError as error:
        raise click.UsageError(f"--out {error}") from None
    os.makedirs(folder, mode=0o700, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise click.UsageError(f"--out must be a folder that you may write to, not {out!r}")
    return folder


class _Progress:
    """One line that a terminal redraws. A log gets a line when the number of processes changes."""

    def __init__(self, pid: int, calls: Callable[[], int]) -> None:
        self._pid, self._calls = pid, calls
        self._is_terminal = sys.stderr.isatty()
        self._shown: tuple[int, int] = (0, 0)

    def __enter__(self) -> "_Progress":
        self._redraw(f"otelhooks: waiting for process {self._pid}")
        return self

    def __exit__(self, *_: object) -> None:
        self._redraw("")

    def show(self, processes: int, seconds_left: float) -> None:
        before, self._shown = self._shown, (processes, left := math.ceil(seconds_left))
        timing = f"otelhooks: timing {processes:,} process{'' if processes == 1 else 'es'}"
        if self._is_terminal and self._shown != before:
            self._redraw(f"{timing}, {some(self._calls(), 'subscriber call')}, {left:,} s left")
        elif processes != before[0]:
            click.echo(f"{timing}, {left:,} s left", err=True)

    def _redraw(self, line: str) -> None:
        if self._is_terminal:
            click.echo(f"\r\x1b[K{line}", err=True, nl=False)
