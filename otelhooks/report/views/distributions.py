"""The distribution of some durations: exact from spans and events, or estimated from metrics."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

import msgspec

from otelhooks.report.index.selection import Selection
from otelhooks.report.reading import items, metrics
from otelhooks.telemetry.metrics.histogram import Histogram

_EXACT_BOUNDS = metrics.BOUNDS[items.HOOK]
_MIN_SAMPLE = 10


class Bucket(msgspec.Struct):
    above: float
    up_to: float | None
    count: int


class Spread(msgspec.Struct):
    """Figures on some durations, in seconds. `estimated` applies only to the percentiles."""

    count: int
    total: float
    p50: float
    p95: float
    max: float
    estimated: bool
    buckets: list[Bucket]


def spread_of(calls: Selection, kind: str) -> Spread:
    tallies, counted = calls.tallies(), calls.counted
    sorted_lists = [tally.times for tally in tallies if tally.times]
    count, total = sum(map(len, sorted_lists)), sum(tally.total for tally in tallies) / 1e9
    longest = max((times_of_block[-1] for times_of_block in sorted_lists), default=0) / 1e9
    p50, p95 = (_nth_shortest(sorted_lists, math.ceil(share * count)) for share in (0.5, 0.95))
    if counted.count > count:
        spread = _estimated(counted, metrics.BOUNDS[kind], longest)
        # Some calls have no span. The rest still give better percentiles than wide buckets do. That
        # is not so for a subscriber, which may have spans only when it is slow.
        if count >= _MIN_SAMPLE and kind != items.HOOK:
            spread.p50, spread.p95 = p50, p95
        return spread
    # The metric is more accurate: a span's time includes the cost of the span.
    if counted.count == count and kind == items.HOOK:
        total, longest = counted.sum, max(longest, counted.max or 0)
    edges = [_count_up_to(sorted_lists, round(bound * 1e9)) for bound in _EXACT_BOUNDS]
    buckets = _buckets(_EXACT_BOUNDS, [b - a for a, b in pairwise([0, *edges, count])])
    return Spread(count, max(total, longest), p50, p95, longest, False, buckets)


def _count_up_to(sorted_lists: Sequence[Sequence[int]], time: int) -> int:
    return sum([bisect_right(times_of_block, time) for times_of_block in sorted_lists])


def _nth_shortest(sorted_lists: Sequence[Sequence[int]], rank: int) -> float:
    """The `rank`-th shortest time in these sorted lists, in seconds, without merging them."""
    times = range(max((times_of_block[-1] for times_of_block in sorted_lists), default=0) + 1)
    return bisect_left(times, rank, key=lambda time: _count_up_to(sorted_lists, time)) / 1e9


def _estimated(counted: Histogram, bounds: tuple[float, ...], longest_span: float) -> Spread:
    buckets = _buckets(bounds, counted.buckets) or [Bucket(0.0, None, counted.count)]
    # Within a window, the metric has a maximum only if that beat all the earlier ones.
    mean = counted.sum / counted.count
    longest = max(longest_span, counted.max or buckets[-1].above, mean)

    def percentile(share: float) -> float:
        rank = math.ceil(share * counted.count)
        for bucket in buckets:
            if rank <= bucket.count:
                high = min(bucket.up_to or longest, longest)
                low = min(max(bucket.above, counted.min or 0), high)
                # Cap it, or the calls above it alone would add up to more than the total.
                return min(low + (high - low) * rank / bucket.count, mean / (1 - share))
            rank -= bucket.count
        return longest

    total = max(counted.sum, longest)
    return Spread(counted.count, total, percentile(0.5), percentile(0.95), longest, True, buckets)


def _buckets(bounds: tuple[float, ...], counts: Sequence[int]) -> list[Bucket]:
    every = zip((0.0, *bounds), (*bounds, None), counts, strict=False)
    return [Bucket(above, up_to, count) for above, up_to, count in every if count > 0]
