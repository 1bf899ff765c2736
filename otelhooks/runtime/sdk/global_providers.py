"""Which providers the application has set, and whether they still work. Each event asks."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from opentelemetry import metrics, trace

from otelhooks.core.interrupts import let_through
from otelhooks.runtime.sdk.guard import MOVED, is_from_sdk, warn_moved
from otelhooks.runtime.sdk.logs import logs_api


def application_provider(signal: str) -> Any:
    """The global provider that the application has set, or None."""
    return READERS[signal]()


def has_shut_down(signal: str, provider: Any) -> bool:
    """Whether it is an SDK provider whose batch processors have stopped, and drop what comes."""
    try:
        processors = (
            provider._active_span_processor._span_processors
            if signal == "traces"
            else provider._multi_log_record_processor._log_record_processors
        )
        for processor in processors:
            if (batches := getattr(processor, "_batch_processor", None)) is not None:
                return bool(batches._shutdown)
    except MOVED as error:
        let_through(error)
        # For logs, `takes_logs` gives the warning.
        if is_from_sdk(provider) and signal == "traces":
            warn_moved("an event that is fired after a provider's shutdown is not counted", error)
    return False


def _reader(module: str, variable: str, public_getter: Callable[[], Any]) -> Callable[[], Any]:
    """A function that reads the API's private variable: the public getter is slower."""

    def unless_a_proxy() -> Any:
        provider = public_getter()
        return None if "Proxy" in type(provider).__name__ else provider

    try:
        read = partial(getattr, importlib.import_module(module), variable)
        read()
    except MOVED as error:
        let_through(error)
        warn_moved("each event takes longer to find its provider", error)
        return unless_a_proxy
    return read


READERS = {
    "traces": _reader("opentelemetry.trace", "_TRACER_PROVIDER", trace.get_tracer_provider),
    "logs": _reader(
        f"{logs_api.__name__}._internal", "_LOGGER_PROVIDER", logs_api.get_logger_provider
    ),
    "metrics": _reader(
        "opentelemetry.metrics._internal", "_METER_PROVIDER", metrics.get_meter_provider
    ),
}
"""For each signal, a quick way to its `application_provider`."""
