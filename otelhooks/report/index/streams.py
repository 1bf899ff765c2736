"""Turns cumulative metric points into what is new in each, so that any of them can be added up."""

import sqlite3

import msgspec

from otelhooks.report.reading import metrics
from otelhooks.report.reading.histograms import Histogram
from otelhooks.report.reading.items import Item, as_json

_MAX_HELD = 20_000
_histogram_from = msgspec.json.Decoder(Histogram).decode


class Streams:
    """Knows each stream's last point. Changes to those are held in memory until `save`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._held: dict[str, tuple[int, Histogram]] = {}

    def news_in(self, points: list[Item]) -> list[Item]:
        if len(self._held) > _MAX_HELD:
            self.save()
        return [point for point in points if self._keep_what_is_new(point)]

    def save(self) -> None:
        rows = [(stream, at, as_json(point)) for stream, (at, point) in self._held.items()]
        self._db.executemany("REPLACE INTO streams VALUES (?, ?, ?)", rows)
        self._held.clear()

    def _keep_what_is_new(self, point: Item) -> bool:
        """Reduce `point` to what is new since its stream's last. Returns whether anything is."""
        counted, end = _histogram_from(point.data), point.end
        if stream := point.call:
            then, earlier = self._last(stream) or (point.at - 1, None)
            if end <= then:
                return False
            self._held[stream] = (end, counted)
            counted = counted if earlier is None else counted.since(earlier)
            point.at = max(then + 1, end - metrics.INTERVAL)
            point.length, point.call, point.data = end - point.at, "", as_json(counted)
        return counted.count > 0

    def _last(self, stream: str) -> tuple[int, Histogram] | None:
        if stream in self._held:
            return self._held[stream]
        row = self._db.execute("SELECT at, point FROM streams WHERE id = ?", [stream]).fetchone()
        return row and (row[0], _histogram_from(row[1]))
