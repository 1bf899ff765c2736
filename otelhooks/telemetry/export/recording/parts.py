"""A recording with `out_max`: numbered, compressed parts, of which the oldest are dropped.

All processes append to the same part, so a server that forks for each job makes no more files than
any other. Each line is compressed by itself and added in one write. Such a file is valid gzip.
"""

import gzip
import time
from contextlib import suppress
from pathlib import Path

from otelhooks.telemetry import names
from otelhooks.telemetry.export.recording import deltas
from otelhooks.telemetry.export.recording.appending import append, privately, size_of

MAX_PART = 2**20
"""A reader unpacks a part from its start to find one trace, so parts are small."""
_DROP_AT_ONCE = 10
_ABANDONED_AFTER = 60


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
        while surplus := self._surplus(max(needed, self._part_bytes)):
            if not self._drop(surplus[:_DROP_AT_ONCE]):
                break
        number = int(parts[-1].name.split(".")[0].removeprefix("part-")) if parts else 0
        return self._folder / f"part-{number + 1:08}.jsonl.gz"

    def _parts(self) -> list[Path]:
        return sorted(self._folder.glob(names.PART_FILES))

    def _surplus(self, needed: int) -> list[Path]:
        """The oldest parts, which must go. Never the newest, which others may be writing."""
        parts = self._parts()
        room = self._max_bytes - needed - size_of(self._folder / names.TOTALS_FILE)
        for at in reversed(range(len(parts))):
            room -= size_of(parts[at])
            if room < 0:
                return parts[: min(at + 1, len(parts) - 1)]
        return []

    def _drop(self, parts: list[Path]) -> bool:
        """Add their metrics to the totals, and delete them. False if another process is at it.

        The draft of the new totals is also the lock, since only one process can create it.
        """
        totals, draft = self._folder / names.TOTALS_FILE, self._folder / "totals.draft"
        with suppress(FileNotFoundError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER:
                draft.unlink()
        try:
            open(draft, "xb", opener=privately).close()
        except FileExistsError:
            return False
        try:
            draft.write_bytes(gzip.compress(deltas.added_up([totals, *parts])))
            for part in parts:
                part.unlink(missing_ok=True)
            draft.replace(totals)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
        return True
