"""A recording with `out_max`: numbered, compressed parts, of which the oldest are dropped.

All processes append to the same part, so a server that forks for each job makes no more files than
any other. Each line is compressed by itself and added in one write. Such a file is valid gzip.

A line must not land in a part that has been summed for dropping. So a writer locks the part and
checks that it is the newest. A part is summed only when it is no longer the newest, and unlocked.
"""

import gzip
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from otelhooks.core.blocks import contextmanager
from otelhooks.export.otlp import json_lines
from otelhooks.export.otlp.json_lines import Json
from otelhooks.export.recording.disk import append, size_of
from otelhooks.telemetry import file_names, names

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
        while not self._add_if_newest(self._current, packed):
            self._current = self._find_room(len(packed))

    def _add_if_newest(self, part: Path, packed: bytes) -> bool:
        with suppress(BlockingIOError, FileNotFoundError), _locked(part, shared=True):
            if self._is_newest(part):
                append(part, packed)
                return True
        return False

    def _is_newest(self, part: Path) -> bool:
        # Parts go oldest first, so this spares most writes a listing of the folder.
        if not self._part(_number(part) + 1).exists() and size_of(part):
            return True
        return all(_number(each) <= _number(part) for each in self._parts())

    def _has_room(self, part: Path, needed: int) -> bool:
        return size_of(part) <= max(self._part_bytes - needed, 0)

    def _find_room(self, needed: int) -> Path:
        part = (self._parts() or [self._part(1)])[-1]
        if not self._has_room(part, needed):
            self._make_room(max(needed, self._part_bytes))
            part = self._part(_number(part) + 1)
        append(part, b"")  # It must exist to be locked.
        return part

    def _part(self, number: int) -> Path:
        return self._folder / f"part-{number:08}.jsonl.gz"

    def _parts(self) -> list[Path]:
        return sorted(self._folder.glob(file_names.PARTS))

    def _make_room(self, needed: int) -> None:
        """Drop the oldest parts, and add their metrics to the totals.

        If another process is doing this, leave it to that one. If one was killed while doing it,
        finish its work first. If one is still writing to an old part, leave it all for next time.
        """
        with suppress(BlockingIOError), _locked(self._folder):
            for draft in self._folder.glob(f"{file_names.PARTS}{_SUMS_UP_TO}"):
                self._drop_up_to(draft)
            while surplus := self._surplus(needed)[:_DROP_AT_ONCE]:
                _check_unlocked(surplus)
                sums = added_up([self._folder / file_names.TOTALS, *surplus])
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


def _number(part: Path) -> int:
    return int(part.name.split(".")[0].removeprefix("part-"))


def _check_unlocked(parts: list[Path]) -> None:
    for part in parts:
        with suppress(FileNotFoundError), _locked(part):
            pass


@contextmanager
def _locked(path: Path, shared: bool = False) -> Iterator[None]:
    """Lock a part or the folder. Raises BlockingIOError instead of waiting for another process."""
    import fcntl  # Not on Windows, where the settings refuse `out_max`.

    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        yield
    finally:
        # Unlock explicitly, since a child that was forked meanwhile shares the lock.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def added_up(files: list[Path]) -> bytes:
    """One line, with one point for each series in these files, whose points are deltas."""
    metrics: dict[str, Json] = {}
    points: dict[str, dict[str, Json]] = {}
    for metric in _metrics_in(files):
        metrics[metric["name"]] = metric
        totals = points.setdefault(metric["name"], {})
        for point in _data(metric)["dataPoints"]:
            labels = repr(point["attributes"])
            totals[labels] = _sum(totals[labels], point) if labels in totals else point
    for name, metric in metrics.items():
        _data(metric)["dataPoints"] = list(points[name].values())
    scoped = {"scope": {"name": names.SCOPE}, "metrics": list(metrics.values())}
    return json.dumps({"resourceMetrics": [{"scopeMetrics": [scoped]}]}).encode() + b"\n"


def _metrics_in(files: list[Path]) -> Iterator[Json]:
    for file in files:
        damaged = (FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error, ValueError)
        with suppress(*damaged), gzip.open(file) as lines:
            for line in lines:
                if line.startswith(b'{"resourceMetrics"'):
                    yield from json.loads(line)["resourceMetrics"][0]["scopeMetrics"][0]["metrics"]


def _data(metric: Json) -> Json:
    data: Json = metric.get("histogram") or metric["sum"]
    return data


def _sum(one: Json, other: Json) -> Json:
    total = json_lines.sums_of(one) + json_lines.sums_of(other)
    point = one | json_lines.amounts(total, one.get("explicitBounds", ()))
    for key, outermost in (("startTimeUnixNano", min), ("timeUnixNano", max)):
        if known := [each[key] for each in (one, other) if key in each]:
            point[key] = outermost(known, key=int)
    return point
