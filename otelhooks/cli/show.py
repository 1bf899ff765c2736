"""`otelhooks show`: one run, trace, task or job."""

from pathlib import Path

import click

from otelhooks.cli import recordings
from otelhooks.core.text import printable
from otelhooks.report.pages import site
from otelhooks.report.pages.addresses import to
from otelhooks.report.pages.pieces import notes
from otelhooks.report.render import text
from otelhooks.report.render.terminal import Terminal
from otelhooks.report.views import ids


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("id")
def show(folder: Path, id: str) -> None:
    """Print one run, trace, task or job of a recording.

    ID may be only the start of one, of four characters or more.
    """
    id = id.encode(errors="replace").decode()
    with recordings.reading(recordings.opened(folder)) as snapshot:
        found = ids.find(snapshot, id, 5)
        if not found:
            raise click.UsageError(notes.unknown_id(snapshot, "run, trace, task or job", id))
        if len({each.id for each in found}) > 1:
            several = ", ".join(f"{each.what} {each.id}" for each in found)
            raise click.UsageError(printable(f"several ids begin with {id!r}, such as {several}"))
        pages = [site.page_at(snapshot, to(f"/{what}", id=whole)) for what, whole in found]
    terminal = Terminal()
    for page in pages:
        text.print_page(terminal, page)
