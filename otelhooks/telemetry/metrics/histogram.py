"""The sums of some measurements, as a value that can be added and subtracted."""

import math
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple


class Histogram(NamedTuple):
    """What some measurements of one series add up to. An extreme that isn't known is None."""

    count: int = 0  # type: ignore[assignment]
    sum: float = 0
    min: float | None = None
    max: float | None = None
    buckets: tuple[int, ...] = ()
    """Always by our bounds for the metric, so that any two can be added. Empty if unknown."""

    @classmethod
    def of(cls, ascending: Sequence[float], bounds: Sequence[float]) -> "Histogram":
        """The sums of one or more measurements, which must be sorted."""
        ends = [0, *[bisect_right(ascending, bound) for bound in bounds], len(ascending)]
        buckets = tuple(map(operator.sub, ends[1:], ends))
        return cls(len(ascending), sum(ascending), ascending[0], ascending[-1], buckets)

    @classmethod
    def total(cls, parts: Sequence["Histogram"]) -> "Histogram":
        """The sum of any number of parts. For many, it is quicker than `+`."""
        if len(parts) == 1:
            return parts[0]
        buckets = [part.buckets for part in parts if part.count]
        return cls(
            sum([part.count for part in parts]),
            sum([part.sum for part in parts]),
            min([part.min for part in parts if part.min is not None], default=None),
            max([part.max for part in parts if part.max is not None], default=None),
            tuple(map(sum, zip(*buckets, strict=False))),  # Empty if any part has no buckets.
        )

    def __add__(self, other: "Histogram") -> "Histogram":  # type: ignore[override]
        return self.total((self, other))

    def __sub__(self, earlier: "Histogram") -> "Histogram":
        """What has been added since `earlier`. An extreme is known only if it has changed."""
        if not earlier.count:
            return self
        return Histogram(
            self.count - earlier.count,
            self.sum - earlier.sum,
            self.min if self.min != earlier.min else None,
            self.max if self.max != earlier.max else None,
            tuple(map(operator.sub, self.buckets, earlier.buckets)),
        )

    def measurements(self, bounds: Sequence[float], known: Iterable[float] = ()) -> Iterator[float]:
        """Measurements that have these very sums, for an SDK instrument, which takes no sums.

        The two extremes and the `known` amounts are exact. Each of the others is an estimate: they
        all lie equally far along their buckets, at the share that makes the total right.
        """
        assert self.min is not None and self.max is not None
        counts, rest = list(self.buckets), self.sum
        for amount in dict.fromkeys((self.max, self.min, *known)):
            if counts[index := bisect_left(bounds, amount)]:
                counts[index] -= 1
                rest -= amount
                yield amount
        # A bucket includes its upper bound, and not its lower one.
        lows = [self.min, *(max(math.nextafter(bound, math.inf), self.min) for bound in bounds)]
        highs = [*(min(bound, self.max) for bound in bounds), self.max]
        others = [index for index, count in enumerate(counts) for _ in range(count)]
        least, most = sum(lows[index] for index in others), sum(highs[index] for index in others)
        share = (rest - least) / (most - least or 1)
        for index in others:
            low, high = lows[index], highs[index]
            yield min(max(low + share * (high - low), low), high)
