"""The last point of each cumulative metric series, from which the next one's news is worked out."""

import sqlite3

import msgspec

from otelhooks.report.reading.histograms import Histogram
from otelhooks.report.reading.items import as_json

_MAX_HELD = 20_000
_histogram_from = msgspec.json.Decoder(Histogram).decode


class LatestPoints:
    """Implements `reading.metrics.Latest`. What is put is held in memory until `save`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._held: dict[str, tuple[int, Histogram]] = {}

    def get(self, stream: str) -> tuple[int, Histogram] | None:
        if stream in self._held:
            return self._held[stream]
        row = self._db.execute("SELECT at, point FROM streams WHERE id = ?", [stream]).fetchone()
        return row and (row[0], _histogram_from(row[1]))

    def put(self, stream: str, at: int, point: Histogram) -> None:
        self._held[stream] = (at, point)
        if len(self._held) > _MAX_HELD:
            self.save()

    def save(self) -> None:
        rows = [(stream, at, as_json(point)) for stream, (at, point) in self._held.items()]
        self._db.executemany("REPLACE INTO streams VALUES (?, ?, ?)", rows)
        self._held.clear()
