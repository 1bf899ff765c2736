"""The `otelhooks` command."""

import sys

import click

from otelhooks.cli.doctor import doctor
from otelhooks.cli.report import report
from otelhooks.cli.run import run
from otelhooks.core.version import __version__
from otelhooks.settings import SettingsError


@click.group(
    commands=[run, report, doctor], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, message="otelhooks %(version)s")
def cli() -> None:
    """See an agent program's events and subscribers as OpenTelemetry."""


def main() -> None:
    """Every mistake gets one line on stderr, not a usage screen."""
    try:
        sys.exit(cli.main(sys.argv[1:] or ["--help"], "otelhooks", standalone_mode=False))
    except click.ClickException as error:
        click.echo(f"otelhooks: {error.format_message()}", err=True)
        sys.exit(error.exit_code)
    except SettingsError as error:
        click.echo(f"otelhooks: {error}", err=True)
        sys.exit(2)
    except click.Abort:
        sys.exit(130)
