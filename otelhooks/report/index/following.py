"""Brings the index up to date with files that grow, appear, change and go."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from otelhooks.report.index import blocks, runs, stays
from otelhooks.report.index.store import Store, listed
from otelhooks.report.index.streams import LatestPoints
from otelhooks.report.reading import files, items, lines, otlp
from otelhooks.telemetry import file_names

Progress = Callable[[int, int], object]
"""Told how many bytes have been read, and of how many."""

_INDEXES = (
    "CREATE INDEX IF NOT EXISTS by_trace ON items (trace) WHERE trace != ''",
    "CREATE INDEX IF NOT EXISTS by_key ON items (key) WHERE key != ''",
)


class _Known(NamedTuple):
    id: int
    size: int = 0
    modified: int = 0
    fingerprint: int = 0
    offset: int = 0


def catch_up(store: Store, recording: Path, progress: Progress) -> None:
    (last_line,) = store.db.execute("SELECT coalesce(max(id), 0) FROM lines").fetchone()
    _follow(store, recording, progress)
    if store.changed:
        for statement in _INDEXES:  # After the first reading, since sorting at once is quicker.
            store.db.execute(statement)
        stays.measure(store, last_line)
        runs.derive(store, last_line)
        blocks.renew(store)


def _follow(store: Store, recording: Path, progress: Progress) -> None:
    present = _present(recording)
    known = _forget_stale(store, present)
    grown = {
        file: status.st_size - (known[file].size if file in known else 0)
        for file, status in present.items()
        if file not in known or known[file].size != status.st_size
    }
    done, total = 0, sum(grown.values())
    for file, new_bytes in grown.items():
        start = done + new_bytes - present[file].st_size
        with suppress(FileNotFoundError):
            _read(store, file, known.get(file), lambda n, at=start: progress(at + n, total))  # type: ignore[misc]
        done += new_bytes
    # A part that was dropped meanwhile is in the totals now, and must not count twice.
    if grown and not present.keys() <= _present(recording).keys():
        _follow(store, recording, progress)


def _present(recording: Path) -> dict[Path, os.stat_result]:
    found = {}
    for file in files.files_in(recording):
        with suppress(FileNotFoundError):
            found[file] = file.stat()
    return found


def _forget_stale(store: Store, present: dict[Path, os.stat_result]) -> dict[Path, _Known]:
    """Returns the files that are still as we read them, but for what has been appended."""
    rows = store.db.execute("SELECT name, id, size, modified, fingerprint, offset FROM files")
    known = {Path(os.fsdecode(name)): _Known(*rest) for name, *rest in rows}
    stale = [file for file in known if not _has_only_grown(file, known[file], present.get(file))]
    # Any file but a part may hold what others repeat or build on, so then we start again.
    if not all(file.match(file_names.PARTS) or file.name == file_names.TOTALS for file in stale):
        for table in ("files", "lines", "processes", "items", "blocks", "streams"):
            store.db.execute(f"DELETE FROM {table}")
        return {}
    if stale:
        _forget(store, [known.pop(file).id for file in stale])
    return known


def _has_only_grown(file: Path, known: _Known, now: os.stat_result | None) -> bool:
    if now is None or now.st_size < known.size:
        return False
    if now.st_size == known.size:
        return now.st_mtime_ns == known.modified
    with suppress(FileNotFoundError):
        return files.fingerprint(file, known.size) == known.fingerprint
    return False


def _forget(store: Store, numbers: list[int]) -> None:
    theirs = f"line IN (SELECT id FROM lines WHERE file IN {listed(numbers)})"
    spans = f"SELECT series, min(at), max(at) FROM items WHERE {theirs} GROUP BY series"
    for series, first, last in store.db.execute(spans).fetchall():
        where = f"series = ? AND at BETWEEN ? AND ? AND {theirs}"
        store.db.execute(f"DELETE FROM items WHERE {where}", (series, first, last))
        store.note_change(series, first, last)
    for table, column in (("lines", "file"), ("processes", "file"), ("files", "id")):
        store.db.execute(f"DELETE FROM {table} WHERE {column} IN {listed(numbers)}")


def _read(store: Store, file: Path, known: _Known | None, tell: Callable[[int], object]) -> None:
    status, db = file.stat(), store.db
    fingerprint = files.fingerprint(file, status.st_size)
    if known is None:
        added = db.execute("INSERT INTO files (name) VALUES (?)", [os.fsencode(file)])
        known = _Known(added.lastrowid or 0)
    offset, readable, skipped, torn = known.offset, 0, 0, 0
    latest = LatestPoints(db)
    for line in files.lines(file, offset):
        tell(line.on_disk)
        is_blank = not line.text or line.text.isspace()
        try:
            for sent in lines.read(line.text, latest) if not is_blank else ():
                _add(store, sent, known.id, line.start)
            readable += not is_blank
        except otlp.MALFORMED:
            if not line.is_whole:  # Its end may be on the way.
                torn = 1
                break
            skipped += 1
        offset = line.end
    latest.save()
    db.execute(
        "UPDATE files SET size = ?, modified = ?, fingerprint = ?, offset = ?, "
        "readable = readable + ?, skipped = skipped + ?, torn = ? WHERE id = ?",
        (
            status.st_size,
            status.st_mtime_ns,
            fingerprint,
            offset,
            readable,
            skipped,
            torn,
            known.id,
        ),
    )


def _add(store: Store, sent: lines.FromProcess, file: int, offset: int) -> None:
    if not sent.items:
        return
    first = min([item.at for item in sent.items])
    last = max([item.at + item.length for item in sent.items])
    line = store.db.execute(
        "INSERT INTO lines VALUES (NULL, ?, ?, ?, ?)", (file, offset, first, last)
    )
    number = line.lastrowid or 0
    for item in sent.items:
        item.line = number
    store.add(sent.items)
    is_metric = sent.items[0].labels.origin == items.METRIC
    store.db.execute(
        "INSERT INTO processes VALUES (?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (file, service, process, is_metric) DO UPDATE "
        "SET first = min(first, excluded.first), last = max(last, excluded.last)",
        (file, sent.service, sent.process, is_metric, first, last),
    )
