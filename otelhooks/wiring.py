"""Turning telemetry and the integrations on and off."""

from functools import cache
from typing import TYPE_CHECKING, Any

from otelhooks.loading.loader import loader
from otelhooks.patching.engine import when_imported
from otelhooks.settings import load

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

    from otelhooks.telemetry.session import Session


def instrument(
    tracer_provider: "TracerProvider | None" = None,
    logger_provider: Any = None,
    meter_provider: "MeterProvider | None" = None,
    **settings: Any,
) -> None:
    """Export the events and subscribers of every registry, and switch on the integrations.

    It uses the given providers, else the application's global ones, even if those are set later.
    It installs none. A second call replaces the first. A wrong setting raises `ValueError`.
    """
    attach([tracer_provider, logger_provider, meter_provider], settings, strict=True)


def uninstrument() -> None:
    """Stop exporting. Subscribers, and the integrations that feed them, carry on."""
    _session().uninstrument()


def configure(**settings: Any) -> None:
    """Build the providers that the application lacks from the `OTEL_*` variables, and instrument.

    With no endpoint or exporter set it opens no socket, and prints a summary at exit.
    """
    start(settings, strict=True)


def shutdown(timeout: float = 30.0) -> bool:
    """Send what `configure` has queued, and stop exporting. Returns whether all of it was sent.

    It happens by itself at exit.
    """
    return _session().shutdown(timeout)


def attach(providers: list[Any], settings: dict[str, Any], strict: bool) -> None:
    from otelhooks.telemetry.export.destinations import Destinations

    chosen = load(settings, strict=strict)
    _session().instrument(Destinations(*providers), chosen)
    loader.switch_on(chosen)


def start(settings: dict[str, Any], strict: bool) -> None:
    chosen = load(settings, strict=strict)
    _session().configure(chosen, strict)
    loader.switch_on(chosen)


@cache
def _session() -> "Session":
    from otelhooks.telemetry.session import Session

    return Session(loader.notes, _print_summary, when_imported)


def _print_summary(*what: Any) -> None:
    from otelhooks.report.render.exit_summary import print_summary  # It loads rich.

    print_summary(*what)
