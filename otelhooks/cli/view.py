"""`otelhooks view`: the live page."""

import threading
import webbrowser
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import click

from otelhooks.cli import recordings
from otelhooks.report.pages.addresses import to
from otelhooks.report.server import Server


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="By default, any free one.",
)
@click.option("--no-open", is_flag=True, help="Only print the address.")
@recordings.window_options
def view(folder: Path, port: int, no_open: bool, since: int | None, until: int | None) -> None:
    """Open a page on a recording, which updates while the program runs.

    It is served on this machine only, to whoever has the address that is printed.
    """
    recordings.window(since, until)  # An empty one is allowed, since the program may yet fill it.
    index = recordings.opened(folder)
    try:
        server = Server(index, folder.resolve().name, port)
    except OSError as error:
        raise click.UsageError(f"can't serve on port {port}: {error.strerror}") from None
    with server, suppress(KeyboardInterrupt):
        url = server.url + _first_page(since=since, until=until)
        click.echo(url)
        click.echo("Ctrl-C stops it.", err=True)
        if not no_open:  # A browser may not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        server.serve_forever(poll_interval=2)


def _first_page(**edges: int | None) -> str:
    """The end of the address, which sets the page's time menu."""
    dates = {name: _for_the_menu(at) for name, at in edges.items() if at is not None}
    return f"#{to('/', **dates)}" if dates else ""


def _for_the_menu(at: int) -> str:
    """Local time, as the menu shows it. The hour that repeats in autumn needs its zone too."""
    date = datetime.fromtimestamp(at / 1e9)
    return (date.astimezone() if date.fold else date).isoformat(timespec="milliseconds")
