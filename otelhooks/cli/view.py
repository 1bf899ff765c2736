"""`otelhooks view`: the live page."""

import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from otelhooks.cli import recordings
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
def view(folder: Path, port: int, no_open: bool) -> None:
    """Open a page on a recording, which updates while the program runs.

    It is served on this machine only, to whoever has the address that is printed.
    """
    index = recordings.opened(folder)
    try:
        server = Server(index, folder.resolve().name, port)
    except OSError as error:
        raise click.UsageError(f"can't serve on port {port}: {error.strerror}") from None
    with server, suppress(KeyboardInterrupt):
        click.echo(server.url)
        click.echo("Ctrl-C stops it.", err=True)
        if not no_open:  # A browser may not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever(poll_interval=2)
