"""What both suites share: a subclass's attributes, and playing a scenario on its driver."""

import inspect
import json
import os
import shutil
import socket
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pytest

from otelhooks.testing.harness.programs import NO_TELEMETRY, ProgramRunner, is_personal
from otelhooks.testing.harness.receiver import OtlpReceiver

PROGRAMS = Path(__file__).with_name("programs")


class Contract:
    driver: ClassVar[str | Path]
    """The file that drives the library. A relative path starts at the folder of your test file."""
    lacks: ClassVar[Collection[str]] = ()
    """The features that the library doesn't have. Their tests are skipped."""
    flags: ClassVar[Sequence[str]] = ()
    """More flags for `otelhooks run`."""
    env: ClassVar[Mapping[str, str]] = {}
    """More environment variables for the driver."""
    python: ClassVar[str | Path] = sys.executable
    """The interpreter that runs the driver. It needs otelhooks and the library, but not pytest."""

    _FEATURES: ClassVar[Sequence[str]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if isinstance(cls.lacks, str) or not set(cls.lacks) <= set(cls._FEATURES):
            raise ValueError(f"{cls.__name__}.lacks must be a list of some of {cls._FEATURES}")
        if "driver" in vars(cls):
            cls.driver = Path(inspect.getfile(cls)).resolve().parent / cls.driver

    @classmethod
    def _needs(cls, *features: str) -> None:
        __tracebackhide__ = True  # So that a skip is listed at its test.
        for feature in features:
            if feature in cls.lacks:
                pytest.skip(f"the library lacks {feature}")

    @classmethod
    def _runner(cls, folders: pytest.TempPathFactory) -> ProgramRunner:
        inherited = {name: value for name, value in os.environ.items() if not is_personal(name)}
        runner = ProgramRunner(
            folders.mktemp(cls.__name__), {**inherited, **NO_TELEMETRY, **cls.env}
        )
        runner.interpreter = str(cls.python)
        return runner


class Playback(NamedTuple):
    seen: dict[str, Any]
    """What the scenario's `play` returned."""
    stdout: str
    stderr: str


def play(
    runner: ProgramRunner,
    scenario: Path,
    driver: str | Path,
    options: Mapping[str, object],
    *,
    arguments: Sequence[str] = (),
    receiver: OtlpReceiver | None = None,
    flags: Sequence[str] = (),
) -> Playback:
    """Play a scenario in a new process: under `otelhooks run` if there is a `receiver`."""
    __tracebackhide__ = True
    shutil.copyfile(scenario, runner.folder / "scenario.py")
    shutil.copyfile(PROGRAMS / "launch.py", runner.folder / "launch.py")
    command = ["launch.py", driver, json.dumps(options), *arguments]
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        env = _proxy_variables(f"http://127.0.0.1:{dead_end.getsockname()[1]}")
        if receiver:
            done = runner.otelhooks("run", *flags, *command, env=env | receiver.env)
        else:
            done = runner.command(runner.interpreter, *command, env=env)
    seen = json.loads((runner.folder / "seen.json").read_text())
    return Playback(seen, done.stdout, done.stderr)


def _proxy_variables(dead_end: str) -> dict[str, str]:
    """Send all HTTP but loopback's to a port that refuses it.

    `launch.py` holds back only its own process. These also reach the programs that it starts.
    """
    variables = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), dead_end)
    variables["no_proxy"] = "127.0.0.1,localhost"
    return variables | {name.upper(): value for name, value in variables.items()}


def lines_after(prefix: str, output: str) -> list[str]:
    """The rest of each line that holds `prefix`."""
    return [line.partition(prefix)[2] for line in output.splitlines() if prefix in line]
