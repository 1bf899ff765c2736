"""What the SDK's exporters know but don't offer."""

from typing import Any

from opentelemetry import context

from otelhooks.runtime.sdk.guard import falls_back


@falls_back("metrics are exported with the default temporality and aggregation", to=(None, None))
def metric_preferences(sender: Any) -> tuple[Any, Any]:
    """The temporality and the aggregation that its exporter prefers."""
    return sender.exporter._preferred_temporality, sender.exporter._preferred_aggregation


@falls_back("an instrumented HTTP or gRPC client may trace our exports", to=None)
def suppress_instrumentation() -> None:
    """Turn other instrumentors off in this thread, for good."""
    context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
