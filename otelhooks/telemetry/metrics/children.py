"""Lets child processes hand their totals to the top process, which alone prints."""

import json
import os
import sys
import time
from typing import BinaryIO

from otelhooks.core.interrupts import let_through, suppress
from otelhooks.runtime.process import threads
from otelhooks.runtime.process.changes import CHILD_TOTALS
from otelhooks.telemetry.metrics.totals import Totals

with suppress(ImportError):  # Windows has none.
    import fcntl

_VARIABLE = "_OTELHOOKS_TALLIES"  # Under `otelhooks run`, the start-up hook has set it.
_MAX_UNSUMMED = 256 * 2**10
"""Bytes of lines after which a child adds them all up into one."""
_MAX_WAIT = 2.0


class ChildTotals:
    """A temporary file, named in the environment, to which each child adds a line of JSON."""

    def __init__(self, totals: Totals) -> None:
        self._totals = totals
        if _VARIABLE not in os.environ:
            os.environ[_VARIABLE] = temporary_path()
            CHILD_TOTALS.undone_by(lambda: os.environ.pop(_VARIABLE, None))
        self._path = os.environ[_VARIABLE]
        self._top = int(self._path.rpartition("-")[2])

    def is_top(self) -> bool:
        return self._top == os.getpid()

    def hand_in(self) -> bool:
        """Leave our totals for the top process. False if we can't: a daemon outlives it."""
        if not _is_alive(self._top):
            return False
        if not (totals := self._totals.to_json()):
            return True
        with suppress(OSError), open(self._path, "a+b", opener=privately) as file:
            _lock(file)
            file.seek(0)
            # The first line may be the sum of many. Adding it up for each child would be slow.
            if os.path.getsize(self._path) > len(file.readline()) + _MAX_UNSUMMED:
                (summed := Totals()).add_json(json.loads(json.dumps(totals)))
                _add_lines(file, summed)
                totals = summed.to_json()
                file.truncate(0)
            file.write(f"{json.dumps(totals)}\n".encode())
            return True
        return False

    def collect(self) -> None:
        with suppress(OSError), open(self._path, "rb", opener=privately) as file:
            with suppress(OSError):
                _lock(file)
            _add_lines(file, self._totals)
        with suppress(OSError):
            os.remove(self._path)


def _add_lines(file: BinaryIO, totals: Totals) -> None:
    file.seek(0)
    for line in file:
        with suppress(ValueError):  # A child was killed as it wrote.
            totals.add_json(json.loads(line))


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


def temporary_path() -> str:
    """A name that ends in this process's id. Nothing is created, so most runs never touch disk."""
    # Not `tempfile`, which would remember this folder even if the program set TMPDIR later.
    folder = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
    return os.path.join(os.path.abspath(folder), f"otelhooks-{os.urandom(16).hex()}-{os.getpid()}")


def privately(path: str, flags: int) -> int:
    """An opener for a file in the temporary folder, which other users share."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o600)
