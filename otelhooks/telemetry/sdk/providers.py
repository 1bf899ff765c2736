"""The SDK's providers, without what they would do to the program at a fork or at exit."""

from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.trace import TracerProvider

from otelhooks.core.version import __version__
from otelhooks.telemetry.names import SCOPE
from otelhooks.telemetry.sdk.logs import logs_sdk
from otelhooks.telemetry.sdk.randomness import OwnIds
from otelhooks.telemetry.sdk.spans import open_to_interrupts
from otelhooks.telemetry.spans.deferred import DeferringTracer, can_defer


class _NoForkHandler:
    """Turns off the SDK's fork handler, since our forked children build their own providers.

    In newer SDKs it renews the resource with a pool of threads. Under gevent, the parent's
    greenlets would run in the child meanwhile.
    """

    def _handle_fork(self) -> None:
        pass


def for_traces(resource: Any, sampler: Any) -> Any:
    provider = _build(TracerProvider, resource, sampler=sampler, id_generator=OwnIds())
    open_to_interrupts(provider, "_active_span_processor")
    if can_defer():
        provider._otelhooks_deferring = DeferringTracer(provider.get_tracer(SCOPE, __version__))
    return provider


def for_logs(resource: Any) -> Any:
    return _build(logs_sdk().LoggerProvider, resource)


def for_metrics(readers: list[Any], resource: Any, exemplar_filter: Any) -> Any:
    return _build(MeterProvider, resource, metric_readers=readers, exemplar_filter=exemplar_filter)


def _build(kind: type, resource: Any, **options: Any) -> Any:
    ours = type(kind.__name__, (_NoForkHandler, kind), {})
    return ours(resource=resource, shutdown_on_exit=False, **options)
