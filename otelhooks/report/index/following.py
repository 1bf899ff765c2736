"""Brings the index up to date with files that grow, appear, change and go."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass
from itertools import accumulate
from pathlib import Path

import msgspec

from otelhooks.report.index import blocks, time_in_status
from otelhooks.report.index.runs import derive_runs
from otelhooks.report.index.store import Store, sql_list
from otelhooks.report.reading import files, items, lines, metrics
from otelhooks.report.reading.items import Item, as_json
from otelhooks.telemetry import file_names
from otelhooks.telemetry.metrics.histogram import Histogram

Progress = Callable[[int, int], object]
"""Called with the number of bytes read so far, and the total."""

_INDEXES = (
    "CREATE INDEX IF NOT EXISTS by_trace ON items (trace) WHERE trace != ''",
    "CREATE INDEX IF NOT EXISTS by_key ON items (key) WHERE key != ''",
)
_BYTES_FOR_A_SECOND_PROCESS = 4 * 2**20
"""With fewer new bytes than this, starting a second process costs more than it saves."""
_MAX_HELD = 20_000
_histogram_from = msgspec.json.Decoder(Histogram).decode


@dataclass
class _FileRow:
    """A row of the table `files`."""

    id: int
    size: int = 0
    modified: int = 0
    fingerprint: int = 0
    offset: int = 0
    readable: int = 0
    skipped: int = 0
    torn: bool = False


def catch_up(store: Store, recording: Path, progress: Progress) -> None:
    """Index the recording's new lines, and update the stays, runs and sums that they affect."""
    (last_line,) = store.db.execute("SELECT coalesce(max(id), 0) FROM lines").fetchone()
    _follow(store, recording, progress)
    if store.changed:
        for statement in _INDEXES:  # Not before the first load: building them in one go is quicker.
            store.db.execute(statement)
        time_in_status.measure(store, last_line)
        derive_runs(store, last_line)
        blocks.rebuild_changed(store)


def _follow(store: Store, recording: Path, progress: Progress) -> None:
    present = _files_now(recording)
    known = _forget_stale(store, present)
    grown = {}
    for path, status in present.items():
        if path not in known or known[path].size != status.st_size:
            grown[path] = known.get(path) or _new_file(store, path)
    _read(store, grown, present, progress)
    # If `out_max` dropped a part of the recording meanwhile, its metrics have moved to the totals
    # file. Look again, or they would count twice.
    if grown and not present.keys() <= _files_now(recording).keys():
        _follow(store, recording, progress)


def _files_now(recording: Path) -> dict[Path, os.stat_result]:
    found = {}
    for file in files.files_in(recording):
        with suppress(FileNotFoundError):
            found[file] = file.stat()
    return found


def _forget_stale(store: Store, present: dict[Path, os.stat_result]) -> dict[Path, _FileRow]:
    """Forget the files that were changed or removed. Returns the rest, which have only grown."""
    rows = store.db.execute("SELECT * FROM files")
    known = {Path(os.fsdecode(name)): _FileRow(number, *rest) for number, name, *rest in rows}
    stale = [file for file in known if not _has_only_grown(file, known[file], present.get(file))]
    # Rotated parts and the totals can be forgotten one by one. Other files may repeat or build on
    # each other, so if one of those is stale we start again.
    if not all(file.match(file_names.PARTS) or file.name == file_names.TOTALS for file in stale):
        for table in ("files", "lines", "processes", "items", "blocks", "streams"):
            store.db.execute(f"DELETE FROM {table}")
        return {}
    if stale:
        _forget(store, [known.pop(file).id for file in stale])
    return known


def _has_only_grown(file: Path, known: _FileRow, now: os.stat_result | None) -> bool:
    if now is None or now.st_size < known.size:
        return False
    if now.st_size == known.size:
        return now.st_mtime_ns == known.modified
    with suppress(FileNotFoundError):
        return files.fingerprint(file, known.size) == known.fingerprint
    return False


def _forget(store: Store, numbers: list[int]) -> None:
    theirs = f"line IN (SELECT id FROM lines WHERE file IN {sql_list(numbers)})"
    spans = f"SELECT series, min(at), max(at) FROM items WHERE {theirs} GROUP BY series"
    for series, first, last in store.db.execute(spans).fetchall():
        where = f"series = ? AND at BETWEEN ? AND ? AND {theirs}"
        traces = store.db.execute(f"SELECT trace FROM items WHERE {where}", (series, first, last))
        store.traces_that_lost_items.update(trace for (trace,) in traces)
        store.db.execute(f"DELETE FROM items WHERE {where}", (series, first, last))
        store.note_change(series, first, last)
    for table, column in (("lines", "file"), ("processes", "file"), ("files", "id")):
        store.db.execute(f"DELETE FROM {table} WHERE {column} IN {sql_list(numbers)}")


def _new_file(store: Store, path: Path) -> _FileRow:
    added = store.db.execute("INSERT INTO files (name) VALUES (?)", [os.fsencode(path)])
    return _FileRow(added.lastrowid or 0)


def _read(
    store: Store,
    grown: dict[Path, _FileRow],
    present: dict[Path, os.stat_result],
    progress: Progress,
) -> None:
    rows, streams = list(grown.values()), _CumulativePoints(store.db)
    ends = list(accumulate(present[path].st_size - file.size for path, file in grown.items()))
    for path, file in grown.items():
        file.size, file.modified = present[path].st_size, present[path].st_mtime_ns
        file.torn = False
        with suppress(FileNotFoundError):
            file.fingerprint = files.fingerprint(path, file.size)
    read = lines.read_ahead if ends and ends[-1] > _BYTES_FOR_A_SECOND_PROCESS else lines.read
    for line in read([(path, file.offset) for path, file in grown.items()]):
        file = rows[line.file]
        progress(ends[line.file] - file.size + line.on_disk, ends[-1])
        file.readable += line.state == "readable"
        file.skipped += line.state == "skipped"
        file.torn = line.state == "torn"
        file.offset = line.start if file.torn else line.end
        for batches in line.batches:
            if batches.items and batches.items[0].labels.origin == items.METRIC:
                batches.items = streams.as_deltas(batches.items)
            _add(store, batches, file.id, line.start)
    streams.save()
    store.db.executemany(
        "UPDATE files SET (size, modified, fingerprint, offset, readable, skipped, torn) "
        "= (?2, ?3, ?4, ?5, ?6, ?7, ?8) WHERE id = ?1",
        map(astuple, rows),
    )


def _add(store: Store, batches: lines.ProcessItems, file: int, offset: int) -> None:
    if not batches.items:
        return
    first = min([item.at for item in batches.items])
    last = max([item.at + item.length for item in batches.items])
    line = store.db.execute(
        "INSERT INTO lines VALUES (NULL, ?, ?, ?, ?)", (file, offset, first, last)
    )
    number = line.lastrowid or 0
    for item in batches.items:
        item.line = number
    store.add(batches.items)
    is_metric = batches.items[0].labels.origin == items.METRIC
    store.db.execute(
        "INSERT INTO processes VALUES (?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (file, service, process, is_metric) DO UPDATE "
        "SET first = min(first, excluded.first), last = max(last, excluded.last)",
        (file, batches.service, batches.process, is_metric, first, last),
    )


class _CumulativePoints:
    """Turns cumulative metric points into deltas, so that any of them can be added up.

    That needs the last point of each stream. Changes to those stay in memory until `save`.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._held: dict[str, tuple[int, Histogram]] = {}

    def as_deltas(self, points: list[Item]) -> list[Item]:
        if len(self._held) > _MAX_HELD:
            self.save()
        return [point for point in points if self._make_delta(point)]

    def save(self) -> None:
        rows = [(stream, at, as_json(point)) for stream, (at, point) in self._held.items()]
        self._db.executemany("REPLACE INTO streams VALUES (?, ?, ?)", rows)
        self._held.clear()

    def _make_delta(self, point: Item) -> bool:
        """Subtract the stream's last point from `point`. Returns whether anything is left."""
        counted, end = _histogram_from(point.data), point.end
        if stream := point.call:
            then, earlier = self._last(stream) or (point.at - 1, None)
            if end <= then:
                return False
            self._held[stream] = (end, counted)
            counted = counted if earlier is None else counted - earlier
            point.at = max(then + 1, end - metrics.INTERVAL)
            point.length, point.call, point.data = end - point.at, "", as_json(counted)
        return counted.count > 0

    def _last(self, stream: str) -> tuple[int, Histogram] | None:
        if stream in self._held:
            return self._held[stream]
        row = self._db.execute("SELECT at, point FROM streams WHERE id = ?", [stream]).fetchone()
        return row and (row[0], _histogram_from(row[1]))
