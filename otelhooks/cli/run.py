"""`otelhooks run`: replace this process with the program, with our start-up hook on its path."""

import logging
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import click

from otelhooks import settings
from otelhooks._boot import otelhooks_start as hook
from otelhooks.export import variables
from otelhooks.export.plan import check_variables
from otelhooks.loading import catalogue

_BOOT = Path(__file__).parent.parent / "_boot"


class _RunCommand(click.Command):
    """A command whose own flags end where the program begins."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep from click all that belongs to the program: from the script, -m or -- onwards."""
        takes_value = {o for p in self.params if not getattr(p, "is_flag", False) for o in p.opts}
        at = 0
        while at < len(args) and args[at].startswith("-") and not _starts_program(args[at]):
            at += 2 if args[at] in takes_value else 1
        ctx.meta["program"] = args[at:]
        return super().parse_args(ctx, args[:at])


class _NoSuchCommand(click.ClickException):
    exit_code = 127


def _starts_program(word: str) -> bool:
    return word in ("-", "--") or word.startswith("-m")


def _flag_for(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def _options() -> list[click.Parameter]:
    return [
        click.Option(
            [_flag_for(name)], metavar=flag.metavar, help=flag.help, multiple=flag.is_repeatable
        )
        for name, flag in settings.FLAGS.items()
    ]


@click.command(
    cls=_RunCommand,
    params=_options(),
    options_metavar="[FLAGS] SCRIPT [ARGS] | -m MODULE [ARGS] | -- COMMAND",
)
@click.option("--config", metavar="FILE", help="Read the settings from this TOML file.")
@click.pass_context
def run(ctx: click.Context, /, config: str | None, **flags: Any) -> None:
    """Run a program unchanged, and export its events and subscribers.

    Set OTEL_EXPORTER_OTLP_ENDPOINT to send them to a backend. Without one, a summary is printed
    on stderr at exit.
    """
    flags["hooks"] = tuple(_escaped(h) if os.path.isfile(h) else h for h in flags["hooks"])
    for name, given in flags.items():
        if value := ",".join(given) if isinstance(given, tuple) else given:
            try:
                settings.PARSERS[name](value)
            except ValueError as error:
                raise click.UsageError(f"{_flag_for(name)} {error}") from None
            os.environ[settings.PREFIX + name.upper()] = value
    # Named outright, so that a child in another folder reads the same file.
    if file := config or settings.find_file():
        os.environ[settings.CONFIG_VARIABLE] = os.path.abspath(file)
    if sdk_file := variables.config_file():
        os.environ[variables.CONFIG_FILE] = sdk_file
    chosen = settings.load()
    if chosen.out:
        os.environ[f"{settings.PREFIX}OUT"] = chosen.out  # Absolute, for the same reason.
    elif flags["out_max"]:
        raise click.UsageError("--out-max limits a recording, so it needs --out DIR")
    if chosen.hooks:
        os.environ[f"{settings.PREFIX}HOOKS"] = ",".join(map(_escaped, map(_located, chosen.hooks)))
    logging.disable()  # The program will give any warnings.
    check_variables()

    command = _command(ctx.meta["program"])
    paths = [str(_BOOT), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.environ[hook.TRIGGERS] = f"{hook.situation()}|{','.join(sorted(_triggers(chosen)))}"
    _exec(command)


def _located(hooks: str) -> str:
    """Turn a module in this folder into its path, so that a child in another folder finds it."""
    file = os.path.abspath(f"{hooks}.py")
    return file if hooks.isidentifier() and os.path.isfile(file) else hooks


def _escaped(path: str) -> str:
    """A path as one item of a variable, in which a comma separates the items."""
    return path.replace(",", "\\,")


def _triggers(chosen: settings.Settings) -> set[str]:
    """The packages whose import starts otelhooks in a process."""
    targets = [re.split("[.:]", str(rule.target or "sqlite3"))[0] for rule in chosen.all_rules()]
    known = [e.package for e in catalogue.entries() if e.name not in settings.OFF_BY_DEFAULT]
    known += catalogue.UNCOVERED
    known += (target.partition(":")[0] for target in catalogue.BUSES)  # For the summary's hint.
    # We can't wait for `logging`: `asyncio` imports it, and we need all of `asyncio` to start.
    marks = {hook.AT_ONCE: chosen.plugins or chosen.hooks or chosen.enable, hook.HAS_RULES: targets}
    return {"opentelemetry", *targets, *known} | {mark for mark, on in marks.items() if on}


def _command(program: list[str]) -> list[str]:
    if program in ([], ["--"], ["-m"]):
        raise click.UsageError("nothing to run: give a script, -m MODULE or -- COMMAND")
    first = program[0]
    if first == "--":
        if shutil.which(program[1]) is None:
            raise _NoSuchCommand(f"no such command: {program[1]!r}")
        return program[1:]
    if not _starts_program(first) and not os.path.exists(first):
        hint = f"; for a command, use: otelhooks run -- {first}" if shutil.which(first) else ""
        raise click.UsageError(f"no such script: {first!r}{hint}")
    return [sys.executable, *program]


def _exec(command: list[str]) -> None:
    if os.name == "nt":  # Its exec returns to the shell at once, and loses the exit code.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))
    # Python ignores these two, and a program that we exec would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        raise click.ClickException(f"can't run {command[0]!r}: {error.strerror}") from None
