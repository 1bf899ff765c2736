import threading

import pytest
from opentelemetry.sdk import metrics as sdk
from opentelemetry.sdk.metrics import Counter, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.metrics.view import DropAggregation, ExplicitBucketHistogramAggregation, View
from opentelemetry.sdk.trace import TracerProvider

import otelhooks
from otelhooks import add_hook, fire_hook
from otelhooks.telemetry.metrics import series
from tests.support.memory import Memory


def with_meter(reader, **options):
    telemetry = Memory()
    telemetry._reader = reader
    telemetry.meter_provider = MeterProvider([reader], shutdown_on_exit=False, **options)
    return telemetry.instrument()


@pytest.mark.parametrize("views", [[], [View(instrument_name="other")]], ids=["ours", "the SDK's"])
def test_both_ways_of_adding_up_agree(views):
    telemetry = with_meter(InMemoryMetricReader(), views=views)
    add_hook("a.b", id)
    for _ in range(2):
        fire_hook("a.b")
        telemetry.instrument()
    (point,) = telemetry.points("otelhooks.handler.duration")
    assert point.count == 2
    assert telemetry.count("otelhooks.events") == 2
    assert {e.span_id for e in point.exemplars} <= {span.id for span in telemetry.spans("hook ")}
    assert point.exemplars


def test_the_applications_views_and_temporality_are_obeyed():
    view = View(instrument_name="otelhooks.events", aggregation=DropAggregation())
    dropping = with_meter(InMemoryMetricReader(), views=[view])
    fire_hook("a.b")
    assert dropping.points("otelhooks.events") == []

    delta = with_meter(InMemoryMetricReader({Counter: AggregationTemporality.DELTA}))
    fire_hook("a.b")
    assert [delta.count("otelhooks.events") for _ in range(2)] == [1, 0]


def test_series_are_capped_and_totals_stay_true(telemetry, monkeypatch):
    monkeypatch.setattr(series, "MAX_SERIES", 10)
    for number in range(30):
        add_hook(f"a.{number}", id, name=f"hook{number}")
        fire_hook(f"a.{number}")
    for metric in ("otelhooks.events", "otelhooks.handler.duration"):
        assert len(telemetry.points(metric)) == 11
        assert telemetry.count(metric) == 30


def histogram_points(reader):
    resources = reader.get_metrics_data().resource_metrics
    found = [m for resource in resources for scope in resource.scope_metrics for m in scope.metrics]
    return [p for m in found if m.name.endswith("handler.duration") for p in m.data.data_points]


def measure_with(provider):
    otelhooks.instrument(TracerProvider(), None, provider)
    otelhooks.add_hook("a.b", id)
    otelhooks.fire_hook("a.b")


@pytest.mark.parametrize("exemplars", [0, 1])
def test_the_applications_exemplar_filter_is_obeyed(exemplars):
    reader, chosen = InMemoryMetricReader(), None if exemplars else sdk.AlwaysOffExemplarFilter()
    measure_with(sdk.MeterProvider([reader], exemplar_filter=chosen))
    assert [len(point.exemplars) for point in histogram_points(reader)] == [exemplars]


def test_a_readers_own_buckets_are_obeyed():
    buckets = {sdk.Histogram: ExplicitBucketHistogramAggregation([7])}
    reader = InMemoryMetricReader(preferred_aggregation=buckets)
    measure_with(sdk.MeterProvider([reader]))
    assert [list(point.explicit_bounds) for point in histogram_points(reader)] == [[7]]


def test_a_reader_that_is_added_later_gets_our_metrics():
    provider, late = sdk.MeterProvider([InMemoryMetricReader()]), InMemoryMetricReader()
    measure_with(provider)
    if hasattr(provider, "add_metric_reader"):  # Older SDKs have no way to.
        provider.add_metric_reader(late)
        otelhooks.fire_hook("a.b")
        assert len(histogram_points(late)) == 1


def test_each_provider_gets_only_what_was_measured_while_it_was_in_use():
    first, second = Memory(), Memory()
    for telemetry, events in ((first, 1), (second, 10), (first, 100)):
        telemetry.instrument()
        for _ in range(events):
            fire_hook("a.b")
    assert first.count("otelhooks.events") == 101
    assert second.count("otelhooks.events") == 10


def test_a_call_that_outlasts_its_provider_takes_no_later_measurement_there():
    first, second = Memory().instrument(), Memory()
    began, may_end = threading.Event(), threading.Event()
    early = threading.Thread(target=fire_hook, args=["a.early"])
    add_hook("a.early", lambda _: began.set() or may_end.wait(), observe=True)
    add_hook("a.late", lambda _: may_end.set() or early.join(), observe=True)
    early.start()
    began.wait()
    second.instrument()
    fire_hook("a.late")
    assert first.count("otelhooks.handler.duration") == 0
    assert second.count("otelhooks.handler.duration") == 2


def test_a_providers_sums_go_on_after_a_shutdown(telemetry):
    fire_hook("a.b")
    otelhooks.shutdown()
    assert telemetry.count("otelhooks.events") == 1
    telemetry.instrument()
    fire_hook("a.b")
    assert telemetry.count("otelhooks.events") == 2
