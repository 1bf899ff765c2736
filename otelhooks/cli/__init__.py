"""The `otelhooks` command."""

import pkgutil
import sys

import click

from otelhooks.core.text import printable
from otelhooks.core.version import __version__
from otelhooks.settings import SettingsError

_COMMANDS = ("run", "attach", "view", "report", "tail", "show", "doctor")


class _Commands(click.Group):
    """Imports a command only when it is asked for, so that `run` starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        is_known = cmd_name in _COMMANDS
        return pkgutil.resolve_name(f"{__name__}.{cmd_name}:{cmd_name}") if is_known else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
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
    except OSError as error:
        cause = ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
        click.echo(f"otelhooks: {printable(cause)}", err=True)
        sys.exit(2)
    except click.Abort:
        sys.exit(130)
