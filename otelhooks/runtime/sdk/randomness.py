"""Keeps our spans, measurements and exports away from the `random` module's shared state.

OpenTelemetry draws on it for ids, exemplars and retries. That would shift a seeded program's
numbers, and repeat trace ids from one run to the next. We change only objects that are ours: our
tracer, our instruments and our exporters, even where the provider is the application's.
"""

import copy
import inspect
import random
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import FunctionType, MethodType
from typing import Any

from opentelemetry import trace

from otelhooks.core.ids import random_id
from otelhooks.runtime.sdk.guard import falls_back, is_from_sdk, with_globals

chosen_span_id: ContextVar[int | None] = ContextVar("otelhooks.span_id", default=None)
"""The id for the next span, when a deferred or held span has already given that id out."""
chosen_trace_id: ContextVar[int | None] = ContextVar("otelhooks.trace_id", default=None)

_DECADES = [10.0**power for power in range(-5, 8)]


class _OwnRandom(random.Random):
    def getrandbits(self, bits: int, /) -> int:
        return random_id(bits + 32) % (1 << bits)

    def random(self) -> float:
        return self.getrandbits(53) / 2**53


_OWN_RANDOM = _OwnRandom()
_SHARED_RANDOM = getattr(random.random, "__self__", None)
"""The generator behind the module's functions."""


class OwnIds:
    """An id generator that leaves the application's, and `random`, as they are."""

    def generate_span_id(self) -> int:
        return chosen_span_id.get() or random_id(64)

    def generate_trace_id(self) -> int:
        return chosen_trace_id.get() or random_id(128)

    def is_trace_id_random(self) -> bool:
        return True


def give_own_ids(tracer: object) -> None:
    """Give `OwnIds` to our tracer. The application's tracers keep their provider's generator."""
    for each in _with_parts(tracer):
        if isinstance(each, trace.Tracer) and is_from_sdk(each):
            vars(each)["id_generator"] = OwnIds()


@falls_back("choosing exemplars may draw from `random`", to=None)
def give_own_exemplars(instrument: object) -> None:
    """Have an instrument keep its latest exemplars, where the SDK would choose some at random."""
    for each in _with_parts(instrument):
        if is_from_sdk(each) and hasattr(each, "_measurement_consumer"):
            for storage in each._measurement_consumer._reader_storages.values():
                for match in storage._get_or_init_view_instrument_match(each):
                    view = copy.copy(match._view)  # Other instruments share it.
                    view._exemplar_reservoir_factory = _latest(view._exemplar_reservoir_factory)
                    match._view = view


def give_own_jitter(exporter: object) -> None:
    """Give an exporter that we made its own copy of each method that draws from `random`."""
    for each in _with_parts(exporter):
        for name in dir(type(each)) if hasattr(each, "__dict__") else ():
            method = inspect.getattr_static(each, name, None)
            if type(method) is FunctionType and "random" in method.__code__.co_names:
                names = {key: _redirected(value) for key, value in method.__globals__.items()}
                vars(each)[name] = MethodType(with_globals(method, names), each)


def _with_parts(value: object) -> list[Any]:
    """`value`, and the parts of OpenTelemetry that it holds: a vendor may wrap the SDK's object."""
    parts = getattr(value, "__dict__", {}).values()
    return [value, *(part for part in parts if type(part).__module__.startswith("opentelemetry."))]


def _latest(factory: Callable[[type], Any]) -> Callable[[type], Any]:
    sdk = sys.modules["opentelemetry.sdk.metrics"]  # It is loaded, and we may be unable to import.

    def reservoir(size: int = 1, **_: object) -> Any:
        return sdk.AlignedHistogramBucketExemplarReservoir(_DECADES if size > 1 else [])

    def choose(aggregation: type) -> Any:
        chosen = factory(aggregation)
        return reservoir if chosen is sdk.SimpleFixedSizeExemplarReservoir else chosen

    return factory if getattr(factory, "__module__", "") == __name__ else choose


def _redirected(value: Any) -> Any:
    """Our own generator in place of the `random` module, or of a function imported from it."""
    if value is random:
        return _OWN_RANDOM
    is_a_draw = type(value) in (MethodType, type(len)) and value.__self__ is _SHARED_RANDOM
    return getattr(_OWN_RANDOM, value.__name__) if is_a_draw else value
