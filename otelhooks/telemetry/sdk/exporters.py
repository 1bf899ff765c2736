"""What the SDK's exporters know but don't offer."""

import re
from typing import Any

from opentelemetry import context

from otelhooks.telemetry.sdk.guard import falls_back

_UNENCODABLE = re.compile(r"Failed to encode \w+ batch")


@falls_back("metrics are exported with the default temporality and aggregation", to=(None, None))
def metric_preferences(exporter: Any) -> tuple[Any, Any]:
    """The temporality and the aggregation that it has read from the `OTEL_*` variables."""
    return exporter._preferred_temporality, exporter._preferred_aggregation


@falls_back("an instrumented HTTP or gRPC client may trace our exports", to=None)
def suppress_instrumentation() -> None:
    """For the rest of this thread."""
    context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))


def is_encoding_failure(logged: str) -> bool:
    """The gRPC exporters raise on a bad value. The HTTP ones only log it, and fail as if down."""
    return _UNENCODABLE.match(logged) is not None
