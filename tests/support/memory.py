"""The real SDK in this process, read back through the real OTLP encoder."""

from importlib import import_module
from importlib.util import find_spec

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otelhooks
from otelhooks.runtime.sdk.logs import logs_sdk
from otelhooks.testing.harness.signals import Signals

_COMMON = "opentelemetry.exporter.otlp.proto.common"
_LOG_ENCODER = "log_encoder" if find_spec(f"{_COMMON}.log_encoder") else "_log_encoder"
encode_logs = import_module(f"{_COMMON}.{_LOG_ENCODER}").encode_logs


class BrokenSampler:
    """Makes every `start_span` raise."""

    def should_sample(self, *_):
        raise RuntimeError("broken")


class Memory(Signals):
    def __init__(self, **tracing):
        logs = logs_sdk()
        export = import_module(f"{logs.__name__}.export")
        self._spans, self._logs = InMemorySpanExporter(), export.InMemoryLogRecordExporter()
        self._reader = InMemoryMetricReader()
        self.tracer_provider = TracerProvider(shutdown_on_exit=False, **tracing)
        self.tracer_provider.add_span_processor(SimpleSpanProcessor(self._spans))
        self.logger_provider = logs.LoggerProvider(shutdown_on_exit=False)
        self.logger_provider.add_log_record_processor(export.SimpleLogRecordProcessor(self._logs))
        self.meter_provider = MeterProvider([self._reader], shutdown_on_exit=False)
        self.tracer = self.tracer_provider.get_tracer("app")

    def instrument(self, **settings):
        providers = (self.tracer_provider, self.logger_provider, self.meter_provider)
        otelhooks.instrument(*providers, **settings)
        return self

    def requests(self, signal):
        if signal == "traces":
            return [encode_spans(self._spans.get_finished_spans())]
        if signal == "logs":
            return [encode_logs(self._logs.get_finished_logs())]
        data = self._reader.get_metrics_data()
        return [encode_metrics(data)] if data else []
