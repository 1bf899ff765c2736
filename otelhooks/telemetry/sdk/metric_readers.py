"""Handing our own sums straight to a meter provider's readers, which costs less than its API."""

from typing import TYPE_CHECKING, Any

from otelhooks.telemetry.sdk.guard import falls_back, is_from_sdk, version

if TYPE_CHECKING:
    from otelhooks.telemetry.metrics.producer import Producer


@falls_back("metrics go through the SDK's instruments, which is slower", to=None)
def producer_for(provider: Any) -> "Producer | None":
    """Our `Producer` on an SDK meter provider, or None if measurements must go through the API.

    They must before SDK 1.46, and where views or a reader's preferences would reshape them.
    """
    if not hasattr(provider, "_otelhooks"):
        if version() < (1, 46) or not is_from_sdk(provider):
            return None
        readers = list(provider._metric_readers)
        if not readers or provider._sdk_config.views or not all(map(_takes_as_is, readers)):
            return None
        from otelhooks.telemetry.metrics.producer import Producer

        ours = Producer()
        if vars(provider).setdefault("_otelhooks", ours) is ours:  # Another thread may have won.
            for reader in readers:
                reader._metric_producers += (ours,)
    producer: Producer = provider._otelhooks
    return producer


def _takes_as_is(reader: Any) -> bool:
    kinds = {type(each).__name__ for each in reader._instrument_class_aggregation.values()}
    return (
        isinstance(reader._metric_producers, tuple)
        and kinds <= {"DefaultAggregation", "ExplicitBucketHistogramAggregation"}
        and all(t.name == "CUMULATIVE" for t in reader._instrument_class_temporality.values())
    )
