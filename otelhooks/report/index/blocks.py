"""Sums of each series, kept in blocks of about a thousand items.

A figure for any stretch of time adds up the blocks inside it, and the single items at its two ends.
Each block keeps its durations sorted, so percentiles are exact too.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterator

import msgspec

from otelhooks.report.index.store import END_OF_TIME, Store
from otelhooks.report.reading import items, metrics
from otelhooks.report.reading.items import Usage
from otelhooks.telemetry.metrics.histogram import Histogram

SIZE = 1024


class Tally(msgspec.Struct, array_like=True, gc=False):
    """The sums of some items of one series."""

    count: int
    untimed: int
    total: int
    packed_times: memoryview
    usage: Usage
    counted: Histogram

    @property
    def times(self) -> "memoryview[int]":
        """The items' durations, shortest first."""
        return self.packed_times.cast("q")


_tally_from = msgspec.msgpack.Decoder(Tally).decode
_numbers_from = msgspec.json.Decoder(list[int]).decode
_usages_from = msgspec.json.Decoder(list[Usage]).decode
_histograms_from = msgspec.json.Decoder(list[Histogram]).decode


def tallies(store: Store, series: int, since: int, until: int) -> Iterator[Tally]:
    """The tallies of a series' items, from `since` to just before `until`."""
    # A metric's point covers up to a second, all of which must be in the window.
    is_metric = store.labels[series].origin == items.METRIC
    safely_inside = until - metrics.INTERVAL if is_metric else until
    blocks = store.db.execute(
        "SELECT first, last, tally FROM blocks WHERE series = ? AND first < ? AND last >= ?",
        (series, until, since),
    )
    for first, last, packed in blocks:
        if since <= first and last < safely_inside:
            yield _tally_from(packed)
            continue
        edge = max(first, since), min(last + 1, until)
        if found := _add_up(store, series, *edge, ended_by=until if is_metric else END_OF_TIME):
            yield found[0]


def rebuild_changed(store: Store) -> None:
    """Rebuild the blocks in which anything has changed."""
    db = store.db
    for series, (first_change, last_change) in store.changed.items():
        before = "SELECT max(first) FROM blocks WHERE series = ? AND first <= ?"
        after = "SELECT min(first) FROM blocks WHERE series = ? AND first > ?"
        since = db.execute(before, (series, first_change)).fetchone()[0] or 0
        until = db.execute(after, (series, last_change)).fetchone()[0] or END_OF_TIME
        stale = "DELETE FROM blocks WHERE series = ? AND first >= ? AND first < ?"
        db.execute(stale, (series, since, until))
        while since < until:
            end = min(_end_of_block(store, series, since), until)
            if found := _add_up(store, series, since, end):
                tally, first, last, most_tokens = found
                longest = tally.times[-1] if tally.times else items.UNTIMED
                row = (first, last, longest, most_tokens, tally.untimed)
                packed = msgspec.msgpack.encode(tally)
                db.execute("INSERT INTO blocks VALUES (?,?,?,?,?,?,?)", (series, *row, packed))
            since = end
    store.changed.clear()


def _end_of_block(store: Store, series: int, since: int) -> int:
    """The time just after the block's last item. Items of one instant stay in one block."""
    query = "SELECT at + 1 FROM items WHERE series = ? AND at >= ? ORDER BY at LIMIT 1 OFFSET ?"
    row = store.db.execute(query, (series, since, SIZE - 1)).fetchone()
    return int(row[0]) if row else END_OF_TIME


def _add_up(
    store: Store, series: int, since: int, until: int, ended_by: int = END_OF_TIME
) -> tuple[Tally, int, int, int] | None:
    """The tally of these items, the first and the last one's time, and the most tokens in one."""
    joined_times, joined_data, first, last, most_tokens = store.db.execute(
        "SELECT group_concat(time), group_concat(nullif(data, '')), min(at), max(at), max(tokens) "
        "FROM items WHERE series = ? AND at >= ? AND at < ? AND at + length <= ?",
        (series, since, until, ended_by),
    ).fetchone()
    if first is None:
        return None
    labels, data = store.labels[series], f"[{joined_data or ''}]"
    is_model, is_metric = labels.kind == items.MODEL, labels.origin == items.METRIC
    every = sorted(_numbers_from(f"[{joined_times}]"))
    times = every[bisect_left(every, 0) :]
    tally = Tally(
        count=len(every),
        untimed=len(every) - len(times) - bisect_left(every, items.UNTIMED),
        total=min(sum(times), END_OF_TIME),
        packed_times=memoryview(array("q", times).tobytes()),
        usage=Usage.total(_usages_from(data) if is_model and not is_metric else ()),
        counted=Histogram.total(_histograms_from(data) if is_metric else ()),
    )
    return tally, first, last, most_tokens
