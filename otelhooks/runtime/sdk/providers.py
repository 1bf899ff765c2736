"""The SDK's providers, without what they would do to the program at a fork or at exit."""

from collections.abc import Callable
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from otelhooks.core.version import __version__
from otelhooks.runtime.sdk.logs import logs_sdk
from otelhooks.runtime.sdk.randomness import OwnIds
from otelhooks.runtime.sdk.spans import open_to_interrupts
from otelhooks.telemetry.names import SCOPE
from otelhooks.telemetry.spans.deferred import DeferringTracer, can_defer


class _NoForkHandler:
    """Turns off the SDK's fork handler, since our forked children build their own providers.

    In newer SDKs it renews the resource with a pool of threads. Under gevent, the parent's
    greenlets would run in the child meanwhile.
    """

    def _handle_fork(self) -> None:
        pass


def for_traces(resource: Any, sampler: Any, from_file: dict[str, Any]) -> Any:
    options = {"sampler": sampler, **from_file}
    options["id_generator"] = OwnIds()
    provider = _build(TracerProvider, resource, **options)
    open_to_interrupts(provider, "_active_span_processor")
    if can_defer() and not from_file:
        provider._otelhooks_deferring = DeferringTracer(provider.get_tracer(SCOPE, __version__))
    return provider


def for_logs(resource: Any, from_file: dict[str, Any]) -> Any:
    return _build(logs_sdk().LoggerProvider, resource, **from_file)


def for_metrics(readers: list[Any], resource: Any, options: dict[str, Any]) -> Any:
    return _build(MeterProvider, resource, metric_readers=readers, **options)


def _build(kind: type, resource: Any, **options: Any) -> Any:
    ours = type(kind.__name__, (_NoForkHandler, kind), {})
    return ours(resource=resource, shutdown_on_exit=False, **options)


class FirstSpan(SpanProcessor):
    """Calls `tell` once, when the application's own provider starts its first span."""

    def __init__(self, tell: Callable[[], object]) -> None:
        self._tell: Callable[[], object] | None = tell

    def on_start(self, span: Any, parent_context: Any = None) -> None:
        tell, self._tell = self._tell, None
        if tell is not None:
            tell()

    def force_flush(self, timeout_millis: int = 0) -> bool:
        return True
