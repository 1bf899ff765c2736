"""Lets child processes hand their totals to the top process, which alone prints."""

import json
import os
import shutil
from pathlib import Path

from otelhooks.core.interrupts import let_through, suppress
from otelhooks.runtime.changes import CHILD_TOTALS
from otelhooks.telemetry.metrics.totals import Totals

_VARIABLE = "_OTELHOOKS_TALLIES"  # Under `otelhooks run`, the start-up hook has set it.


class ChildTotals:
    """A temporary folder, named in the environment, in which each child leaves one file."""

    def __init__(self, totals: Totals) -> None:
        self._totals = totals
        if _VARIABLE not in os.environ:
            os.environ[_VARIABLE] = temporary_path()
            CHILD_TOTALS.undone_by(lambda: os.environ.pop(_VARIABLE, None))
        self._folder = Path(os.environ[_VARIABLE])
        self._top = int(self._folder.name.rpartition("-")[2])

    def is_top(self) -> bool:
        return self._top == os.getpid()

    def hand_in(self) -> bool:
        """Leave our totals for the top process. False if that has ended, as it has for a daemon."""
        if not _is_alive(self._top):
            return False
        if totals := self._totals.to_json():
            with suppress(OSError):
                self._folder.mkdir(mode=0o700, exist_ok=True)
                (self._folder / os.urandom(16).hex()).write_text(json.dumps(totals))
        return True

    def collect(self) -> None:
        with suppress(OSError):
            for file in self._folder.iterdir():
                with suppress(ValueError):  # A child is still writing it.
                    self._totals.add_json(json.loads(file.read_text()))
        shutil.rmtree(self._folder, ignore_errors=True)


def _is_alive(pid: int) -> bool:
    try:
        if os.name == "posix":  # On Windows, signal 0 is Ctrl-C.
            os.kill(pid, 0)
    except OSError as error:
        let_through(error)
        return isinstance(error, PermissionError)
    return True


def temporary_path() -> str:
    """A name that ends in this process's id. Nothing is created, so most runs never touch disk."""
    # Not `tempfile`, which would remember this folder even if the program set TMPDIR later.
    folder = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
    return os.path.join(os.path.abspath(folder), f"otelhooks-{os.urandom(16).hex()}-{os.getpid()}")
