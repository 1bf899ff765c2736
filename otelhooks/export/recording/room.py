"""How much of a disk a recording leaves to the program."""

import shutil
from pathlib import Path

MAX_RESERVE = 512 * 2**20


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
