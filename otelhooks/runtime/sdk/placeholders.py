"""Our providers, as placeholders for the global ones until the application sets its own."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from opentelemetry import metrics, trace

from otelhooks.core import unpatched
from otelhooks.core.unpatched import at_fork
from otelhooks.runtime.process.changes import API_PROXIES
from otelhooks.runtime.sdk.global_providers import application_provider
from otelhooks.runtime.sdk.guard import falls_back
from otelhooks.runtime.sdk.instrumentors import AGENT_LIBRARIES
from otelhooks.runtime.sdk.logs import logs_api
from otelhooks.runtime.sdk.randomness import give_own_exemplars
from otelhooks.runtime.sdk.waiting_room import WaitingLogger, WaitingTracer, waiting_room

_NEEDS_OWN = "the application's own {} are exported only if it sets a provider"
_for_spans = falls_back(_NEEDS_OWN.format("spans"), to=None)
_for_logs = falls_back(_NEEDS_OWN.format("logs"), to=None)
_for_metrics = falls_back(_NEEDS_OWN.format("metrics"), to=None)
_WAITING = {"traces": WaitingTracer, "logs": WaitingLogger}
_NOWHERE = metrics.NoOpMeterProvider()


class Placeholders:
    """Sends what the application writes through the API's proxies to our providers.

    Until a provider is set, the API hands out proxies that do nothing. Setting ours as the global
    ones would wake them too, but the API would then refuse the application's own.
    """

    def __init__(self) -> None:
        self.providers: dict[str, Any] = {}
        self._first_use: Callable[[], object] | None = None
        self._connect: Callable[[], object] = lambda: None
        self._our_metrics: frozenset[str] = frozenset()
        self._reset_lock()
        at_fork(after_in_child=self._reset_lock)

    def wait(
        self, first_use: Callable[[], object], connect: Callable[[], object], ours: frozenset[str]
    ) -> None:
        """Call `first_use` before the application's first span, log or measurement, until `begin`.

        Nothing tells us when an observable instrument is used, so one calls `connect` at once.
        `ours` names the metrics that we measure too, which agent libraries are not to export.
        """
        self._first_use, self._connect, self._our_metrics = first_use, connect, ours
        if not API_PROXIES.is_made:
            API_PROXIES.undone_by(self.stop)
            self._redirect_tracers()
            self._redirect_loggers()
            self._redirect_new_instruments()
        self._bind_existing_instruments()

    @_for_spans
    def wait_for_own_provider(self, first_span: Callable[[], object]) -> None:
        """Call `first_span` when the application's provider, set now or later, starts a span."""
        if (original := trace._set_tracer_provider).__module__ == __name__:
            return
        _watch(application_provider("traces"), first_span)

        def set_and_watch(provider: Any, *args: Any, **kwargs: Any) -> None:
            original(provider, *args, **kwargs)
            _watch(provider, first_span)

        API_PROXIES.replace(trace, "_set_tracer_provider", set_and_watch)

    def begin(self) -> None:
        """Telemetry has started: put real instruments in the place of the placeholders."""
        if self._first_use is not None:
            self._bind_existing_instruments(has_begun=True)
            self._first_use = None  # Only now, so that no other thread finds a placeholder left.
            # For any instrument that another thread has made meanwhile.
            self._bind_existing_instruments()

    def use(self, providers: dict[str, Any]) -> None:
        """`providers` has one for each signal that we export."""
        self.providers = providers
        self._bind_existing_instruments()

    def stop(self) -> None:
        self._first_use, self._connect = None, lambda: None
        self.use({})

    def provider(self, signal: str) -> Any:
        """Where `signal` goes now: the application's provider, else ours, else None."""
        return application_provider(signal) or self.providers.get(signal)

    def _try_to_begin(self) -> bool:
        if first_use := self._first_use:
            first_use()
        return self._first_use is None

    def _reset_lock(self) -> None:
        # Older SDKs raise KeyError in the second of two threads that create the same instrument.
        self.creating_instrument = unpatched.RLock()

    @_for_spans
    def _redirect_tracers(self) -> None:
        self._redirect(trace.ProxyTracer, "_tracer", "traces", _tracer_for)

    @_for_logs
    def _redirect_loggers(self) -> None:
        internal = importlib.import_module(f"{logs_api.__name__}._internal")
        self._redirect(internal.ProxyLogger, "_logger", "logs", _logger_for)

    def _redirect(
        self, proxy_class: type, name: str, signal: str, obtain: Callable[[Any, Any], Any]
    ) -> None:
        """Replace the property by which a proxy finds the real tracer or logger."""
        original = vars(proxy_class)[name].fget

        def resolve(proxy: Any) -> Any:
            if application_provider(signal) is not None:
                return original(proxy)
            self._try_to_begin()
            if (provider := self.providers.get(signal)) is None:
                return _WAITING[signal](proxy) if waiting_room.is_open else original(proxy)
            cached = vars(proxy).get("_otelhooks")
            if cached is None or cached[0] is not provider:
                cached = proxy._otelhooks = (provider, obtain(provider, proxy))
            return cached[1] or original(proxy)

        API_PROXIES.replace(proxy_class, name, property(resolve))

    @_for_metrics
    def _redirect_new_instruments(self) -> None:
        def binding(create: Any) -> Any:
            def create_and_bind(meter: Any, *args: Any, **kwargs: Any) -> Any:
                instrument = create(meter, *args, **kwargs)
                self._bind(meter, instrument)
                return instrument

            return create_and_bind

        proxy_class = metrics._internal._ProxyMeter
        for name, create in list(vars(proxy_class).items()):
            if name.startswith("create_"):
                API_PROXIES.replace(proxy_class, name, binding(create))

    @_for_metrics
    def _bind_existing_instruments(self, has_begun: bool = False) -> None:
        for meter in list(metrics._internal._PROXY_METER_PROVIDER._meters):
            for instrument in list(meter._instruments):
                self._bind(meter, instrument, has_begun)

    @_for_metrics
    def _bind(self, meter: Any, instrument: Any, has_begun: bool = False) -> None:
        if application_provider("metrics") is not None:
            return
        if isinstance(instrument, metrics.Asynchronous):
            self._connect()
        elif self._first_use is not None and not has_begun:
            vars(instrument).pop("_otelhooks", None)
            instrument.on_meter_set(_PlaceholderInstrument(self._try_to_begin, instrument))
            return
        provider = self.providers.get("metrics") or _NOWHERE
        if AGENT_LIBRARIES.match(meter.name) and instrument._name in self._our_metrics:
            provider = _NOWHERE  # We measure the same, and a backend would add the two up.
        with self.creating_instrument:
            if vars(instrument).get("_otelhooks") is not provider:
                instrument.on_meter_set(
                    provider.get_meter(meter.name, meter.version, meter.schema_url)
                )
                give_own_exemplars(instrument)
                instrument._otelhooks = provider


class _PlaceholderInstrument:
    """A measurement on it starts telemetry, and is then forwarded to the real instrument.

    It serves as its own meter too, since a proxy asks a meter for its instrument.
    """

    def __init__(self, begin: Callable[[], bool], instrument: Any) -> None:
        self._begin, self._instrument = begin, instrument

    def __getattr__(self, name: str) -> Any:
        if name.startswith("create_"):
            return lambda *_, **__: self
        measure = getattr(self._instrument, name)
        if self._begin():
            return measure
        if waiting_room.is_open:
            return partial(waiting_room.add, "metric_point", measure)
        return lambda *_, **__: None


@_for_spans
def _watch(provider: Any, first_span: Callable[[], object]) -> None:
    if hasattr(provider, "add_span_processor"):
        from otelhooks.runtime.sdk.providers import FirstSpan  # It loads the SDK.

        provider.add_span_processor(FirstSpan(first_span))


@_for_spans
def _tracer_for(provider: Any, proxy: Any) -> Any:
    return provider.get_tracer(
        proxy._instrumenting_module_name,
        proxy._instrumenting_library_version,
        proxy._schema_url,
        proxy._attributes,
    )


@_for_logs
def _logger_for(provider: Any, proxy: Any) -> Any:
    return provider.get_logger(proxy._name, proxy._version, proxy._schema_url, proxy._attributes)


placeholders = Placeholders()
"""One for the process, since the API's proxy classes are too."""
