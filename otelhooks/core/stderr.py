"""Writing to the program's stderr, which may be closed, full, or a pipe that nobody reads.

A plain `print` could wait for ever, or raise SIGPIPE. And what it fails to write stays in the
stream's buffer, for which Python exits with status 120.
"""

import io
import os
import stat
import sys

from otelhooks.core import unpatched
from otelhooks.core.interrupts import let_through, suppress

_PATIENCE = 1.0
"""Seconds for which we wait for a slow reader."""
_AT_ONCE = 512
"""Bytes that a pipe with any room takes without blocking."""
_POLLOUT = 4


def is_writable(wait: float = 0) -> bool:
    """Whether a line would get through, after waiting at most `wait` seconds for room."""
    try:
        if sys.stderr is None or getattr(sys.stderr, "closed", False):
            return False
        if (descriptor := _descriptor()) is None or unpatched.poll is None:
            return True
        waiting = unpatched.poll()
        waiting.register(descriptor, _POLLOUT)
        if waiting.poll(wait * 1000) != [(descriptor, _POLLOUT)]:
            return False
        if stat.S_ISREG(mode := os.fstat(descriptor).st_mode):
            disk = os.fstatvfs(descriptor)
            return bool(disk.f_bavail or not disk.f_blocks)
        return not stat.S_ISCHR(mode) or os.write(descriptor, b"") == 0
    except (OSError, ValueError) as error:
        let_through(error)
        return False


def write(text: str, wait: float = _PATIENCE) -> None:
    """Write as much as stderr takes, and without its lock unless the program has replaced it."""
    stream = sys.stderr
    with suppress(OSError, ValueError):
        if type(stream) is io.TextIOWrapper and (descriptor := _descriptor()) is not None:
            left = text.encode(stream.encoding, "backslashreplace")
            while left and is_writable(wait):
                left = left[os.write(descriptor, left[:_AT_ONCE]) :]
        elif is_writable(wait):
            stream.write(text)
            stream.flush()


def _descriptor() -> int | None:
    with suppress(Exception):  # The program may have put any object there.
        if (descriptor := sys.stderr.fileno()) >= 0:
            return descriptor
    return None
