"""The entry point by which `opentelemetry-instrument` finds us."""

from collections.abc import Collection
from typing import Any

from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from otelhooks import wiring
from otelhooks.settings import PARSERS, load


class OtelhooksInstrumentor(BaseInstrumentor):  # type: ignore[misc]
    """`instrument()` takes the three providers, and settings."""

    def instrumentation_dependencies(self) -> Collection[str]:
        return ()

    def _instrument(self, **options: Any) -> None:
        providers = [options.get(f"{kind}_provider") for kind in ("tracer", "logger", "meter")]
        settings = {name: value for name, value in options.items() if name in PARSERS}
        if providers == [None] * 3 and load(settings, strict=False).out:
            wiring.start(settings, strict=False)  # It adds a recording to the global providers.
        else:
            wiring.attach(providers, settings, strict=False)

    def _uninstrument(self, **_: Any) -> None:
        wiring.uninstrument()
