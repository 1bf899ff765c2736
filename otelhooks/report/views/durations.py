"""A spread of durations, known exactly from spans, roughly from histograms, or both."""

import math
from array import array
from bisect import bisect_left
from collections import Counter
from typing import Any

from otelhooks.telemetry import names

_BOUNDS = names.HANDLER_DURATION.buckets


class Durations:
    """Exact `values`, and histograms that stand in for them where they hold more calls."""

    def __init__(self) -> None:
        self.values = array("d")
        self._buckets: Counter[tuple[float, float]] = Counter()
        self._sum, self._min, self._max = 0.0, math.inf, 0.0

    def add_histogram(self, point: dict[str, Any]) -> None:
        edges = [0.0, *point.get("explicitBounds", ()), math.inf]
        counts = [*map(int, point.get("bucketCounts", ()))]
        if not counts:  # An exponential histogram, of which only the totals are read.
            edges, counts = [0.0, math.inf], [int(point.get("count", 0))]
        filled = {(edges[at], edges[at + 1]): count for at, count in enumerate(counts) if count}
        if filled:
            total = float(point.get("sum", 0))
            self._buckets.update(filled)
            self._sum += total
            self._min = min(self._min, float(point.get("min", min(filled)[0])))
            self._max = max(self._max, float(point.get("max", min(max(filled)[1], total))))

    def to_json(self) -> dict[str, Any]:
        """Totals come from histograms where there are any: a span's times include its own cost."""
        values, counted = sorted(self.values), self._buckets.total()
        # `handler_spans="slow"` leaves more calls in histograms than in spans, and a killed process
        # leaves fewer. We go by whichever has more.
        estimated = counted > len(values)
        spanned = counted < len(values) or not counted
        longest = values[-1] if values and spanned else self._max
        # A span that is clearly longer than the histograms' maximum is newer than the last of them.
        if estimated and values:
            longest = max(longest, values[-1]) if values[-1] > 1.05 * longest + 1e-3 else longest
        total = max(sum(values) if spanned else self._sum, longest)

        def percentile(share: float) -> float:
            rank = math.ceil(share * max(counted, len(values)))
            found = self._estimate(rank) if estimated else values[rank - 1] if values else 0.0
            return min(found, longest)

        spread = self._buckets if estimated else _bucketed(values)
        return {
            "count": max(counted, len(values)),
            "total": total,
            "p50": percentile(0.5),
            "p95": percentile(0.95),
            "max": longest,
            "estimated": estimated,
            "buckets": [
                {"above": low, "up_to": None if high == math.inf else high, "count": count}
                for (low, high), count in sorted(spread.items())
            ],
        }

    def _estimate(self, rank: int) -> float:
        for (low, high), count in sorted(self._buckets.items()):
            if rank <= count:
                low, high = max(low, self._min), min(high, self._max)
                return low + (high - low) * rank / count
            rank -= count
        return self._max


def _bucketed(values: list[float]) -> Counter[tuple[float, float]]:
    edges = [0.0, *_BOUNDS, math.inf]
    ends = [
        0,
        *(bisect_left(values, math.nextafter(edge, math.inf)) for edge in _BOUNDS),
        len(values),
    ]
    return +Counter(
        {(edges[n], edges[n + 1]): ends[n + 1] - ends[n] for n in range(len(edges) - 1)}
    )
