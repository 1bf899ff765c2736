"""Nothing that we do draws from `random`, or advances the application's id generator."""

import itertools
import random

import pytest
from opentelemetry.sdk.metrics import AlwaysOnExemplarFilter, MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation, View
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

import otelhooks
from tests.support.memory import Memory
from tests.support.receiver import Receiver
from tests.support.timeouts import impatient


class Prefixed(RandomIdGenerator):
    def generate_trace_id(self):
        return 1 << 96 | random.getrandbits(96)


class Counting(RandomIdGenerator):
    def __init__(self):
        self.last, self.spans = 0, itertools.count(1)

    def generate_trace_id(self):
        self.last += 1
        return self.last

    def generate_span_id(self):
        return next(self.spans)


def work():
    for _ in range(30):
        otelhooks.tool(lambda: None, name="t")()


@pytest.mark.parametrize("generator", [RandomIdGenerator, Prefixed, Counting])
def test_the_applications_ids_and_numbers_are_as_without_us(generator):
    def run(telemetry):
        random.seed(1)
        work()
        ids = telemetry.tracer.start_span("request").get_span_context()
        return ids.trace_id, ids.span_id, random.random()

    without = run(Memory(id_generator=generator()))
    telemetry = Memory(id_generator=generator()).instrument()
    assert run(telemetry) == without
    ours = {int.from_bytes(span.trace_id) for span in telemetry.spans("execute_tool")}
    assert len(ours - {without[0]}) == 30


def test_exemplars_on_the_applications_meter_provider_draw_nothing():
    reader = InMemoryMetricReader()
    view = View(instrument_name="*.duration", aggregation=ExponentialBucketHistogramAggregation())
    meters = MeterProvider([reader], None, AlwaysOnExemplarFilter(), False, [view])
    otelhooks.instrument(Memory().tracer_provider, None, meters)
    before = random.getstate()
    work()
    assert random.getstate() == before
    metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    assert len(metrics) == 2
    assert all(point.exemplars for metric in metrics for point in metric.data.data_points)


def test_the_applications_measurements_on_our_provider_draw_nothing(programs, receiver):
    source = """
        import random
        from opentelemetry import metrics, trace
        orders = metrics.get_meter("app").create_counter("orders")
        random.seed(1)
        with trace.get_tracer("app").start_as_current_span("request"):
            for _ in range(5):
                orders.add(1)
        print(random.random())
    """
    assert programs.run(source, env=receiver.env).stdout == f"{random.Random(1).random()}\n"
    assert receiver.count("orders") == 5


def test_the_retries_of_an_sdk_exporter_draw_nothing(programs, protocol):
    kind = "grpc" if protocol == "grpc" else "http"
    programs.write("Name: own\nVersion: 1", "own-1.dist-info/METADATA")
    exporter = f"opentelemetry.exporter.otlp.proto.{kind}.trace_exporter:OTLPSpanExporter"
    entry = f"[opentelemetry_traces_exporter]\nown = {exporter}"
    programs.write(entry, "own-1.dist-info/entry_points.txt")
    source = """
        import otelhooks, random
        random.seed(1)
        otelhooks.tool(lambda: None, name="t")()
        otelhooks.shutdown()
        print(random.random())
    """
    with Receiver(protocol) as receiver:
        receiver.mood = "failing"
        none = {"OTEL_LOGS_EXPORTER": "none", "OTEL_METRICS_EXPORTER": "none"}
        env = {**receiver.env, **none, "OTEL_TRACES_EXPORTER": "own", "PYTHONPATH": "."}
        done = programs.run(impatient(source), env=env)
    assert done.stdout == f"{random.Random(1).random()}\n"
    assert receiver.refusals > 0
