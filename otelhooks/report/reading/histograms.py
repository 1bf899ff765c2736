"""What a metric counted."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from operator import sub
from typing import Self

import msgspec

from otelhooks.report.reading import otlp

_MOST = 2**50


class Histogram(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One metric point. A counter fills only `count`, and an exponential histogram no buckets."""

    count: int = 0
    sum: float = 0
    min: float | None = None
    max: float | None = None
    buckets: tuple[int, ...] = ()
    """Always by our bounds for the metric, so that any two can be added."""

    @classmethod
    def of(cls, point: otlp.DataPoint, bounds: tuple[float, ...]) -> Self:
        count = point.count or point.as_int or int(point.as_double)
        if not math.isfinite(point.sum + (point.min or 0) + (point.max or 0)):
            raise ValueError("not a number")
        buckets = point.bucket_counts
        if buckets and (point.explicit_bounds != bounds or len(buckets) != len(bounds) + 1):
            moved = [0] * (len(bounds) + 1)
            for edge, calls in zip((*point.explicit_bounds, math.inf), buckets, strict=True):
                moved[bisect_left(bounds, edge)] += calls
            buckets = tuple(moved)
        return cls(
            min(max(count, 0), _MOST), min(max(point.sum, 0), _MOST), point.min, point.max, buckets
        )

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        buckets = [part.buckets for part in parts if part.count]
        return cls(
            sum(part.count for part in parts),
            sum(part.sum for part in parts),
            min((part.min for part in parts if part.min is not None), default=None),
            max((part.max for part in parts if part.max is not None), default=None),
            tuple(map(sum, zip(*buckets, strict=False))),  # Empty if any part has no buckets.
        )

    def since(self, earlier: Self) -> Self:
        """What was added since an earlier cumulative point.

        Min and max are None unless they changed.
        """
        return type(self)(
            self.count - earlier.count,
            self.sum - earlier.sum,
            self.min if self.min != earlier.min else None,
            self.max if self.max != earlier.max else None,
            tuple(map(sub, self.buckets, earlier.buckets)),
        )
