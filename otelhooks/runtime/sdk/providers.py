"""The SDK's providers, without what they would do to the program at a fork or at exit."""

from collections.abc import Callable
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from otelhooks.runtime.sdk.logs import logs_sdk
from otelhooks.runtime.sdk.randomness import OwnIds
from otelhooks.runtime.sdk.spans import open_to_interrupts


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
    return provider


def for_logs(resource: Any, from_file: dict[str, Any]) -> Any:
    return _build(logs_sdk().LoggerProvider, resource, **from_file)


def for_metrics(readers: list[Any], resource: Any, options: dict[str, Any]) -> Any:
    return _build(MeterProvider, resource, metric_readers=readers, **options)


def mark_as_recorded(provider: Any, recorder: object) -> bool:
    """Note on `provider` that it feeds `recorder`. False if it did already."""
    is_new = getattr(provider, "_otelhooks_recorder", None) is not recorder
    vars(provider)["_otelhooks_recorder"] = recorder
    return is_new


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
