"""Appending to a recording's files, while leaving the program some of the disk.

A file is opened for each line. So it is made anew if it has been removed or rotated, and we hold no
descriptor that the program could close and reuse for a file of its own.
"""

import os
import shutil
from pathlib import Path

MAX_RESERVE = 512 * 2**20


def append(file: Path, data: bytes) -> int:
    """Write all of it or nothing. Returns the file's new size."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(file, "ab", buffering=0, opener=_privately) as stream:
        written = 0
        try:
            while written < len(data):
                written += stream.write(data[written:])
        except OSError:  # The disk is full.
            if written:
                stream.truncate(stream.tell() - written)
            raise
        return stream.tell()


def size_of(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def is_there_room(folder: Path, needed: int, is_urgent: bool) -> bool:
    """Whether `needed` bytes leave a quarter of the disk free, or `MAX_RESERVE` of a large one.

    An urgent line may take a little of that reserve.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    total, _, free = shutil.disk_usage(folder)
    reserve = min(total // 4, MAX_RESERVE)
    if is_urgent:
        reserve -= reserve // 16
    return total == 0 or free - needed >= reserve  # Some mounts have no size.
