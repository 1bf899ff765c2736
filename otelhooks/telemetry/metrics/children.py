"""How a child process hands its sums in: by a temporary file, which the other process collects.

Every child hands its totals to the top process, which alone prints the summary. A short-lived
forked child also hands its parent the sums to export.
"""

import json
import os
import sys
import time
from typing import BinaryIO

from otelhooks.core.interrupts import let_through, suppress
from otelhooks.runtime.process import threads
from otelhooks.runtime.process.changes import CHILD_TOTALS
from otelhooks.telemetry.metrics.points import Points, PointsReader
from otelhooks.telemetry.metrics.totals import Totals

with suppress(ImportError):  # Windows has none.
    import fcntl

_VARIABLE = "_OTELHOOKS_TALLIES"  # Under `otelhooks run`, the start-up hook has set it.
_MAX_UNSUMMED = 256 * 2**10
"""Bytes of lines after which a child adds them all up into one."""
_MAX_WAIT = 2.0
_RELAY_EVERY = 1000
"""Measurements. A short-lived child that is killed loses only those since it last wrote."""


class SumsFile:
    """A file with a line of JSON from each child. It is made only when there is one to write."""

    def __init__(self, path: str = "") -> None:
        """By default it is a new one, for this process to collect."""
        self.path = path or _temporary_path()
        self._collector = int(self.path.rpartition("-")[2])

    @classmethod
    def of_the_top_process(cls) -> "SumsFile":
        """The file that the environment names. If there is none, this is the top process."""
        if _VARIABLE not in os.environ:
            os.environ[_VARIABLE] = _temporary_path()
            CHILD_TOTALS.undone_by(lambda: os.environ.pop(_VARIABLE, None))
        return cls(os.environ[_VARIABLE])

    def is_ours_to_collect(self) -> bool:
        return self._collector == os.getpid()

    def hand_in(self, sums: Totals | Points, *, replace: bool = False) -> bool:
        """Add `sums` to the file, or `replace` what it holds.

        False if they will never be collected, as when a daemon has outlived the top process.
        """
        if not _is_alive(self._collector):
            return False
        if not (found := sums.to_json()):
            return True
        line = json.dumps(found)
        with suppress(OSError), open(self.path, "a+b", opener=_privately) as file:
            _lock(file)
            file.seek(0)
            if replace:
                file.truncate(0)
            # The first line may be the sum of many. Adding it up for each child would be slow.
            elif os.path.getsize(self.path) > len(file.readline()) + _MAX_UNSUMMED:
                summed = type(sums)()
                summed.add_json(json.loads(line))
                _add_lines(file, summed)
                line = json.dumps(summed.to_json())
                file.truncate(0)
            file.write(f"{line}\n".encode())
            return True
        return False

    def collect(self, into: Totals | Points) -> None:
        """Add up what has been handed in, and remove the file."""
        with suppress(OSError), open(self.path, "rb", opener=_privately) as file:
            with suppress(OSError):
                _lock(file)
            _add_lines(file, into)
        with suppress(OSError):
            os.remove(self.path)


class Relay(PointsReader):
    """Takes a short-lived child's sums to its parent, which made this before the fork.

    If each job's process exported its own, each would make new series, with one sample and no rate.
    """

    def __init__(self) -> None:
        super().__init__()
        self.file = SumsFile()
        self._unwritten = 0

    def note_measurement(self, amount: float, span: object) -> None:
        self._unwritten += 1
        if self._unwritten >= _RELAY_EVERY:
            self.write()

    def write(self) -> None:
        self._unwritten = 0
        self.file.hand_in(self.collect(), replace=True)


def _add_lines(file: BinaryIO, sums: Totals | Points) -> None:
    file.seek(0)
    for line in file:
        with suppress(ValueError):  # A child was killed as it wrote.
            sums.add_json(json.loads(line))


def _lock(file: BinaryIO) -> None:
    """Lock the file until it is closed. Raises if a child that has been stopped holds it."""
    deadline = time.monotonic() + _MAX_WAIT
    while sys.platform != "win32":
        with suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if time.monotonic() > deadline:
            raise TimeoutError
        threads.sleep(0.002)
    return None


def _is_alive(pid: int) -> bool:
    try:
        if os.name == "posix":  # On Windows, signal 0 is Ctrl-C.
            os.kill(pid, 0)
    except OSError as error:
        let_through(error)
        return isinstance(error, PermissionError)
    return True


def _temporary_path() -> str:
    """A new name that ends in this process's id."""
    # Not `tempfile`, which would remember this folder even if the program set TMPDIR later.
    folder = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
    return os.path.join(os.path.abspath(folder), f"otelhooks-{os.urandom(16).hex()}-{os.getpid()}")


def _privately(path: str, flags: int) -> int:
    """An opener for a file in the temporary folder, which other users share."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o600)
