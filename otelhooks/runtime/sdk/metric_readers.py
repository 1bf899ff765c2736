"""Handing our own sums straight to a meter provider's readers, which costs less than its API."""

from functools import cache
from typing import Any, Protocol, TypeVar, cast

from otelhooks.core.interrupts import let_through
from otelhooks.runtime.sdk.guard import MOVED, falls_back, version, warn_moved

_SLOWER = "metrics go through the SDK's instruments, which is slower"
_DEFAULT_CARDINALITY = 2000


class _Sums(Protocol):
    def produce(self, timeout_millis: float = 0) -> list[Any]: ...
    def clear(self) -> None: ...


P = TypeVar("P", bound=_Sums)


def readers_of(provider: Any) -> Any:
    """An SDK provider's readers, in an object that is replaced when one is added or removed."""
    kind: type = type(provider)
    try:
        return provider._measurement_consumer._reader_storages if _takes_producers(kind) else None
    except MOVED as error:  # As `falls_back` would, without its cost on every event.
        let_through(error)
        warn_moved(_SLOWER, error)
        return None


@falls_back(_SLOWER, to=None)
def producer_for(provider: Any, kind: type[P]) -> P | None:
    """Our producer of this `kind` on an SDK meter provider. None if we must use its instruments.

    We must wherever the provider or a reader has a setting of its own, and for an application's
    provider before SDK 1.46.
    """
    if bypassing := getattr(provider, "__dict__", {}).get("_otelhooks_bypass"):
        return cast(P, bypassing)
    readers = readers_of(provider)
    if not (readers and _has_default_settings(provider) and all(map(_takes_as_is, readers))):
        if earlier := getattr(provider, "_otelhooks", None):  # A reader has been added since.
            earlier.clear()
        return None
    ours: P = vars(provider).setdefault("_otelhooks", kind())
    for reader in readers:
        reader._metric_producers = (*(p for p in reader._metric_producers if p is not ours), ours)
    return ours


def bypass(provider: Any, producer: _Sums) -> None:
    """Give our own provider a producer that its readers never see. The caller exports its sums."""
    provider._otelhooks_bypass = producer


@falls_back("metrics are exported with the default temporality and aggregation", to=(None, None))
def metric_preferences(exporter: Any) -> tuple[Any, Any]:
    """The temporality and the aggregation that an exporter prefers."""
    return exporter._preferred_temporality, exporter._preferred_aggregation


@cache
def _takes_producers(kind: type) -> bool:
    is_from_sdk = any(cls.__module__.startswith("opentelemetry.sdk.") for cls in kind.__mro__)
    return is_from_sdk and version() >= (1, 46)


def _has_default_settings(provider: Any) -> bool:
    config = provider._sdk_config
    return (
        not (config.views or provider._disabled)
        and type(config.exemplar_filter).__name__ == "TraceBasedExemplarFilter"
        and getattr(provider._meter_configurator, "__name__", "") == "_default_meter_configurator"
    )


def _takes_as_is(reader: Any) -> bool:
    return (
        isinstance(reader._metric_producers, tuple)
        and all(map(_is_default, reader._instrument_class_aggregation.values()))
        and all(t.name == "CUMULATIVE" for t in reader._instrument_class_temporality.values())
        and set(reader._instrument_class_cardinality_limit.values()) == {_DEFAULT_CARDINALITY}
    )


def _is_default(aggregation: Any) -> bool:
    if type(aggregation).__name__ == "ExplicitBucketHistogramAggregation":
        return aggregation._boundaries is None and bool(aggregation._record_min_max)
    return type(aggregation).__name__ == "DefaultAggregation"
