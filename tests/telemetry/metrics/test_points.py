"""Each measurement is kept once, and each reader gets its own share of the sums."""

import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.histogram import Histogram
from otelhooks.telemetry.metrics.points import Points, PointsReader
from tests.support.interrupting import at_each_line, raise_alarm

METRIC = names.HANDLER_DURATION
BOUNDS = METRIC.buckets

amounts = st.lists(st.floats(0, 100) | st.sampled_from(BOUNDS), min_size=1, max_size=30)


def sums(measured):
    return Histogram.of(sorted(measured), BOUNDS)


def total(points):
    return dict(points.series(METRIC)).get((), Histogram())


def assert_same(found, expected):
    assert found._replace(sum=0) == expected._replace(sum=0)
    assert found.sum == pytest.approx(expected.sum, abs=1e-9)


@given(amounts, amounts)
def test_two_histograms_add_up_to_that_of_all_their_measurements(some, more):
    assert_same(sums(some) + sums(more), sums(some + more))


def test_a_difference_knows_only_the_extremes_that_changed():
    assert sums([1, 2, 5]) - sums([1, 2]) == sums([5])._replace(min=None)


@given(amounts, st.integers(0, 5))
def test_a_histogram_gives_measurements_with_its_own_sums(measured, how_many_are_known):
    known = measured[:how_many_are_known]
    again = list(sums(measured).measurements(BOUNDS, known))
    assert_same(sums(again), sums(measured))
    assert set(known) <= set(again)


def test_a_late_reader_gets_exact_extremes_and_the_store_keeps_everything():
    store, reader = Points(), PointsReader()
    for amount in (1, 9):
        store.point(METRIC, ()).add(amount)
    store.export_to(reader)
    store.point(METRIC, ()).add(5)
    assert total(reader.collect()) == sums([5])
    assert total(store) == sums([1, 5, 9])


def test_a_childs_totals_are_not_exported_again():
    child, store, reader = Points(), Points(), PointsReader()
    child.point(METRIC, ()).add(1)
    store.export_to(reader)
    store.add_json(child.to_json())
    assert total(store) == sums([1])
    assert total(reader.collect()) == Histogram()


def test_nothing_is_lost_while_threads_measure_and_collect_at_once():
    store, reader = Points(), PointsReader()
    store.export_to(reader)

    def work():
        for _ in range(500):
            store.point(METRIC, ()).add(1)
            reader.collect()

    threads, interval = [threading.Thread(target=work) for _ in range(4)], sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert total(reader.collect()) == total(store) == sums([1] * 2000)


@pytest.mark.fault
def test_an_interrupted_collection_loses_nothing_and_repeats_nothing():
    store, reader = Points(), PointsReader()
    store.export_to(reader)

    def measure_and_collect():
        store.point(METRIC, ()).add(1)
        reader.collect()

    measure_and_collect()
    for line, _ in at_each_line(measure_and_collect, raise_alarm):
        assert total(reader.collect()) == total(store), line
