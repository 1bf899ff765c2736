"""Everything that differs between OpenTelemetry versions, or leans on their private names."""

import importlib
import os
import threading
from typing import Any

from opentelemetry import trace
from opentelemetry.metrics import _internal as metrics_api
from opentelemetry.version import __version__

# The logs packages lost their underscore in 1.46, where the old names warn.
_LOGS = "logs" if tuple(map(int, __version__.split(".")[:2])) >= (1, 46) else "_logs"
logs_api: Any = importlib.import_module(f"opentelemetry.{_LOGS}._internal")
INFO: Any = importlib.import_module(f"opentelemetry.{_LOGS}").SeverityNumber.INFO


def logs_sdk() -> Any:
    return importlib.import_module(f"opentelemetry.sdk.{_LOGS}")


def application_provider(signal: str) -> Any:
    """The global provider that the application has set, or None."""
    if signal == "traces":
        return trace._TRACER_PROVIDER
    return logs_api._LOGGER_PROVIDER if signal == "logs" else metrics_api._METER_PROVIDER


def takes_logs(provider: object) -> bool:
    """False for the empty provider that `OTEL_LOGS_EXPORTER=none` leaves behind."""
    if provider is None or isinstance(provider, logs_api.NoOpLoggerProvider):
        return False
    processors = getattr(provider, "_multi_log_record_processor", None)
    return bool(getattr(processors, "_log_record_processors", True))


def event_limit(span: object) -> int:
    limit = getattr(getattr(span, "_limits", None), "max_events", 128)
    return 128 if limit is None else int(limit)


def producer_for(provider: Any) -> Any:
    """Our `Producer` on an SDK meter provider, or None if measurements must go through the API.

    They must before SDK 1.46, and where views or a reader's preferences would reshape them.
    """
    if provider is None or hasattr(provider, "_otelhooks"):
        return provider and provider._otelhooks
    try:
        readers = list(provider._metric_readers)
        if not readers or provider._sdk_config.views or not all(map(_takes_as_is, readers)):
            return None
    except AttributeError:
        return None
    from otelhooks.telemetry.metrics.producer import Producer

    ours = Producer()
    if vars(provider).setdefault("_otelhooks", ours) is ours:  # Another thread may have won.
        for reader in readers:
            reader._metric_producers += (ours,)
    return provider._otelhooks


def _takes_as_is(reader: Any) -> bool:
    kinds = {type(each).__name__ for each in reader._instrument_class_aggregation.values()}
    return (
        isinstance(reader._metric_producers, tuple)
        and kinds <= {"DefaultAggregation", "ExplicitBucketHistogramAggregation"}
        and all(t.name == "CUMULATIVE" for t in reader._instrument_class_temporality.values())
    )


class StandIns:
    """Lends our providers to the API's proxies for as long as the application has set none.

    Setting them as the global providers would make the API refuse the application's own later.
    """

    def __init__(self) -> None:
        self.providers: dict[str, Any] = {}
        self._installed = False
        self._unlock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._unlock)

    def _unlock(self) -> None:
        # Older SDKs raise KeyError in the second of two threads that create the same instrument.
        self.creating_instrument = threading.RLock()

    def lend(self, providers: dict[str, Any]) -> None:
        self.providers = providers
        if providers and not self._installed:
            self._installed = True
            self._stand_behind(trace.ProxyTracer, "_tracer", "traces", _tracer_for)
            self._stand_behind(logs_api.ProxyLogger, "_logger", "logs", _logger_for)
            for name, create in list(vars(metrics_api._ProxyMeter).items()):
                if name.startswith("create_"):
                    setattr(metrics_api._ProxyMeter, name, self._binding(create))
        for meter in list(metrics_api._PROXY_METER_PROVIDER._meters):
            for instrument in list(meter._instruments):
                self._bind(meter, instrument)

    def provider(self, signal: str) -> Any:
        """Where `signal` goes now: the application's provider, else ours, else None."""
        return application_provider(signal) or self.providers.get(signal)

    def _stand_behind(self, proxy_class: type, name: str, signal: str, obtain: Any) -> None:
        original = vars(proxy_class)[name].fget

        def resolve(proxy: Any) -> Any:
            provider = self.providers.get(signal)
            if provider is None or application_provider(signal) is not None:
                return original(proxy)
            lent = vars(proxy).get("_otelhooks")
            if lent is None or lent[0] is not provider:
                lent = proxy._otelhooks = (provider, obtain(provider, proxy))
            return lent[1]

        setattr(proxy_class, name, property(resolve))

    def _binding(self, create: Any) -> Any:
        def create_and_bind(meter: Any, *args: Any, **kwargs: Any) -> Any:
            instrument = create(meter, *args, **kwargs)
            self._bind(meter, instrument)
            return instrument

        return create_and_bind

    def _bind(self, meter: Any, instrument: Any) -> None:
        provider = self.providers.get("metrics")
        if provider is not None and application_provider("metrics") is None:
            real = provider.get_meter(meter.name, meter.version, meter.schema_url)
            with self.creating_instrument:
                instrument.on_meter_set(real)


def _tracer_for(provider: Any, proxy: Any) -> Any:
    return provider.get_tracer(
        proxy._instrumenting_module_name,
        proxy._instrumenting_library_version,
        proxy._schema_url,
        proxy._attributes,
    )


def _logger_for(provider: Any, proxy: Any) -> Any:
    return provider.get_logger(proxy._name, proxy._version, proxy._schema_url, proxy._attributes)


stand_ins = StandIns()
