"""Which global providers the application has set. We ask several times for each event."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from opentelemetry import metrics, trace

from otelhooks.telemetry.sdk.guard import MOVED, warn_moved
from otelhooks.telemetry.sdk.logs import logs_api


def application_provider(signal: str) -> Any:
    """The global provider that the application has set, or None."""
    return _READERS[signal]()


def _reader(module: str, variable: str, public_getter: Callable[[], Any]) -> Callable[[], Any]:
    """The API's own variable is quicker than its getter, which looks through the environment."""

    def unless_a_proxy() -> Any:
        provider = public_getter()
        return None if "Proxy" in type(provider).__name__ else provider

    try:
        read = partial(getattr, importlib.import_module(module), variable)
        read()
    except MOVED as error:
        warn_moved("each event takes longer to find its provider", error)
        return unless_a_proxy
    return read


_READERS = {
    "traces": _reader("opentelemetry.trace", "_TRACER_PROVIDER", trace.get_tracer_provider),
    "logs": _reader(
        f"{logs_api.__name__}._internal", "_LOGGER_PROVIDER", logs_api.get_logger_provider
    ),
    "metrics": _reader(
        "opentelemetry.metrics._internal", "_METER_PROVIDER", metrics.get_meter_provider
    ),
}
