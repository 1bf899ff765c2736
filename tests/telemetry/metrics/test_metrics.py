import pytest
from opentelemetry.sdk.metrics import Counter, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.metrics.view import DropAggregation, View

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
    assert (point.count, telemetry.count("otelhooks.events")) == (2, 2)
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
        assert (len(telemetry.points(metric)), telemetry.count(metric)) == (11, 30)
