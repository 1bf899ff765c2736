"""Splits and distributions as bars, each large or small enough for a table's cell."""

import math

from otelhooks.core.text import duration
from otelhooks.report.pages.parts import Distribution, Split
from otelhooks.report.render.html.markup import Html, joined, tag


def large(chart: Split | Distribution) -> Html:
    if isinstance(chart, Distribution):
        return _labelled_buckets(chart)
    legend = (
        tag("li", tag("i", class_=part), tag("b", part), f" {duration(time)}, {share:.0%}")
        for part, time, share in chart.parts()
    )
    return tag("div", _bar(chart), tag("ul", *legend, class_="legend"), class_="card")


def small(chart: Split | Distribution) -> Html:
    if isinstance(chart, Distribution):
        return _small_buckets(chart)
    said = ", ".join(f"{part} {share:.0%}" for part, _, share in chart.parts() if share >= 0.05)
    return joined(_bar(chart), tag("span", said, class_="aside"))


def _bar(split: Split) -> Html:
    bars = (tag("i", class_=part, style=f"width:{share:.2%}") for part, _, share in split.parts())
    return tag("span", *bars, class_="split", aria_hidden="true")


def _labelled_buckets(distribution: Distribution) -> Html:
    most, rows = max((bucket.count for bucket in distribution.buckets), default=1), []
    for bucket in distribution.buckets:
        end = f"to {duration(bucket.up_to)}" if bucket.up_to else "or more"
        label = tag("span", f"{duration(bucket.above)} {end}")
        track = tag("span", tag("i", style=f"width:{bucket.count / most:.1%}"), class_="track")
        rows.append(tag("li", label, track, tag("span", f"{bucket.count:,}", class_="figure")))
    return tag("ul", *rows, class_="card buckets", aria_label="How long they took")


def _small_buckets(distribution: Distribution) -> Html:
    """Both axes are logarithmic, so that one slow call shows beside a million quick ones."""
    tallest = math.log1p(max((bucket.count for bucket in distribution.buckets), default=1))
    bars = []
    for bucket in distribution.buckets:
        left, right = _position(bucket.above), _position(bucket.up_to or 200)
        height = 0.15 + 0.85 * math.log1p(bucket.count) / tallest
        bars.append(tag("i", style=f"left:{left:.1%};width:{right - left:.1%};height:{height:.0%}"))
    return tag("span", *bars, class_="spread", aria_hidden="true")


def _position(seconds: float) -> float:
    """From 0 at a microsecond to 1 at 200 seconds."""
    return math.log(max(seconds, 1e-6) / 1e-6) / math.log(200 / 1e-6)
