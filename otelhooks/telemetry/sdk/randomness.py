"""Keeps our providers away from the `random` module's shared state.

OpenTelemetry draws on it. That would shift a seeded program's numbers, and repeat trace ids from
one run to the next.
"""

import random
import sys
from contextvars import ContextVar

from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

from otelhooks.core.ids import random_id
from otelhooks.runtime.changes import SDK_RANDOM

_SYSTEM = random.SystemRandom()
# Retry jitter and exemplar sampling, which offer no way to supply a generator.
_MODULES_USING_RANDOM = ("opentelemetry.exporter.otlp.", "opentelemetry.sdk.metrics.")


chosen_span_id: ContextVar[int | None] = ContextVar("otelhooks.span_id", default=None)
"""The id for the next span, when a deferred span has already given that id out."""


class OwnIds(RandomIdGenerator):
    """Trace and span ids from a generator of our own."""

    def generate_span_id(self) -> int:
        return chosen_span_id.get() or random_id(64)

    def generate_trace_id(self) -> int:
        return random_id(128)


def redirect_draws() -> None:
    """Give the SDK's modules their own random generator. Call it once they are imported."""
    for name, module in list(sys.modules.items()):
        if name.startswith(_MODULES_USING_RANDOM):
            names = vars(module)
            if names.get("random") is random:
                SDK_RANDOM.replace(module, "random", _SYSTEM)
            if names.get("randrange") is random.randrange:
                SDK_RANDOM.replace(module, "randrange", _SYSTEM.randrange)
