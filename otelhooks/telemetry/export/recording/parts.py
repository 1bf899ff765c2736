"""A recording with `out_max`: numbered, compressed parts, of which the oldest are dropped.

All processes append to the same part, so a server that forks for each job makes no more files than
any other. Each line is compressed by itself and added in one write. Such a file is valid gzip.
"""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from otelhooks.telemetry import file_names
from otelhooks.telemetry.export.recording import deltas
from otelhooks.telemetry.export.recording.appending import append, size_of

MAX_PART = 2**20
"""A reader unpacks a part from its start to find one trace, so parts are small."""
_DROP_AT_ONCE = 10
_SUMS_UP_TO = ".totals"


class Parts:
    """Appends lines to the newest part, and makes room before it begins another."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._part_bytes = min(max_bytes // 10, MAX_PART)
        self._current: Path | None = None

    def append(self, line: bytes) -> None:
        packed = gzip.compress(line, compresslevel=6)
        if self._current is None or not self._has_room(self._current, len(packed)):
            self._current = self._find_room(len(packed))
        append(self._current, packed)

    def _has_room(self, part: Path, needed: int) -> bool:
        return 0 < size_of(part) <= self._part_bytes - needed

    def _find_room(self, needed: int) -> Path:
        parts = self._parts()
        if parts and self._has_room(parts[-1], needed):
            return parts[-1]
        if parts:
            self._make_room(max(needed, self._part_bytes))
        number = int(parts[-1].name.split(".")[0].removeprefix("part-")) if parts else 0
        return self._folder / f"part-{number + 1:08}.jsonl.gz"

    def _parts(self) -> list[Path]:
        return sorted(self._folder.glob(file_names.PARTS))

    def _make_room(self, needed: int) -> None:
        """Drop the oldest parts, and add their metrics to the totals.

        If another process is doing this, leave it to that one. If one was killed while doing it,
        finish its work first.
        """
        with suppress(BlockingIOError), _locked(self._folder):
            for draft in self._folder.glob(f"{file_names.PARTS}{_SUMS_UP_TO}"):
                self._drop_up_to(draft)
            while surplus := self._surplus(needed)[:_DROP_AT_ONCE]:
                sums = deltas.added_up([self._folder / file_names.TOTALS, *surplus])
                (unfinished := self._folder / "totals.draft").unlink(missing_ok=True)
                append(unfinished, gzip.compress(sums))
                self._drop_up_to(unfinished.replace(f"{surplus[-1]}{_SUMS_UP_TO}"))

    def _surplus(self, needed: int) -> list[Path]:
        """The oldest parts, which must go. Never the newest, which others may be writing."""
        parts = self._parts()
        room = self._max_bytes - needed - size_of(self._folder / file_names.TOTALS)
        for at in reversed(range(len(parts))):
            room -= size_of(parts[at])
            if room < 0:
                return parts[: min(at + 1, len(parts) - 1)]
        return []

    def _drop_up_to(self, draft: Path) -> None:
        """Delete the parts that `draft` includes, and make it the totals.

        A draft is named after the last part that it includes.
        """
        for part in self._parts():
            if part.name < draft.name:
                part.unlink(missing_ok=True)
        draft.replace(self._folder / file_names.TOTALS)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    import fcntl  # Not on Windows, where the settings refuse `out_max`.

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        # Unlock explicitly, since a child that was forked meanwhile shares the lock.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
