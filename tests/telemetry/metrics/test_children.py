"""What children leave for their parent is complete, and takes a bounded amount of disk."""

import os
from bisect import bisect_left
from collections import Counter

import pytest

from otelhooks.telemetry import names
from otelhooks.telemetry.metrics import children as child_totals
from otelhooks.telemetry.metrics.children import ChildTotals
from otelhooks.telemetry.metrics.points import MAX_SERIES
from otelhooks.telemetry.metrics.relay import Relay
from otelhooks.telemetry.metrics.totals import Totals


@pytest.fixture
def sizes(monkeypatch, tmp_path):
    """Gives the size of each temporary file."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("_OTELHOOKS_TALLIES", str(tmp_path / f"totals-{os.getpid()}"))
    return lambda: [file.stat().st_size for file in tmp_path.rglob("*")]


def hand_in(events):
    totals = Totals()
    for event in events:
        totals.points.point(names.EVENTS, ((names.EVENT, event),)).add(1)
    assert ChildTotals(totals).hand_in()


def collected():
    ChildTotals(totals := Totals()).collect()
    return {labels[names.EVENT]: point.sum for labels, point in totals.points.of(names.EVENTS)}


def test_any_number_of_children_share_one_small_file(sizes, monkeypatch):
    monkeypatch.setattr(child_totals, "_MAX_UNSUMMED", 1000)
    for _ in range(200):
        hand_in(["a.b"])
    (size,) = sizes()
    assert size < 2000
    assert (collected(), sizes()) == ({"a.b": 200}, [])


def test_names_that_never_repeat_are_summed_as_one(sizes):
    for child in range(3):
        hand_in(f"event.{child}.{number}" for number in range(MAX_SERIES))
    counts = collected()
    assert (len(counts), counts[names.OTHER]) == (MAX_SERIES + 1, 2 * MAX_SERIES)


def test_children_that_end_together_lose_no_count(programs):
    source = """
        import os, otelhooks
        from otelhooks.telemetry.metrics import children as child_totals
        child_totals._MAX_UNSUMMED = 0
        otelhooks.fire_hook("a.b")
        reader, writer = os.pipe()
        for _ in range(20):
            if not os.fork():
                otelhooks.fire_hook("a.b")
                os.close(writer), os.read(reader, 1), os._exit(0)
        os.close(writer)
        [os.wait() for _ in range(20)]
    """
    assert "21  a.b" in programs.run(source).stderr


def test_a_long_job_leaves_a_small_file_and_the_same_histogram(sizes):
    def histogram(amounts):
        buckets = Counter(bisect_left(names.HANDLER_DURATION.buckets, each) for each in amounts)
        return buckets, pytest.approx(sum(amounts)), min(amounts), max(amounts)

    relay, measured = Relay(), [1.001**number / 1e5 for number in range(15_000)]
    for amount in measured:
        relay.add(names.HANDLER_DURATION, (("a", "b"),), amount, None)
        relay.add(names.EVENTS, (), 1, None)
    relay.write()
    assert sum(sizes()) < 10_000
    read = list(relay.read())
    assert [amount for name, _, amount, _ in read if name == names.EVENTS.name] == [15_000]
    assert histogram([amount for _, labels, amount, _ in read if labels]) == histogram(measured)
    assert sizes() == []
