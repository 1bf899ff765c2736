"""`otelhooks doctor`: what would be in effect here, and whether the backend answers."""

import contextlib
import logging
import os
import sys

import click

from otelhooks import settings
from otelhooks.core.text import printable

_BAD = ("missing", "failed")
_COLOURS = {
    "applied": "green",
    "accepted": "green",
    "better": "yellow",
    **dict.fromkeys(_BAD, "red"),
}


@click.command()
@click.option("--config", metavar="FILE", help="Read the settings from this TOML file.")
@click.option(
    "--no-import", is_flag=True, help="Don't import libraries, plugins or rules' modules."
)
def doctor(config: str | None, no_import: bool) -> int:
    """Show the settings, what can be patched, and whether the endpoint takes each signal.

    It imports what it would patch. It exits 1 if anything is missing, or traces are not accepted.
    """
    if config:
        os.environ[settings.CONFIG_VARIABLE] = config
    from otelhooks.cli.checks import findings  # Not at the top, where `run` would pay for it.

    # The rows below would repeat any warning.
    logging.getLogger("otelhooks").addHandler(logging.NullHandler())
    sys.path.insert(0, os.getcwd())
    with contextlib.redirect_stdout(sys.stderr):
        found = findings(settings.load(), no_import)
    for title, rows in found.items():
        _show(title, rows)
    return int(any(status in _BAD for rows in found.values() for _, status, _ in rows))


def _show(title: str, rows: list[tuple[str, str, str]]) -> None:
    if not rows:
        return
    click.secho(title, bold=True)
    widths = [max(len(printable(row[column])) for row in rows) for column in (0, 1)]
    for name, status, detail in rows:
        styled = click.style(printable(status).ljust(widths[1]), _COLOURS.get(status))
        click.echo(f"  {printable(name).ljust(widths[0])}  {styled}  {printable(detail)}".rstrip())
