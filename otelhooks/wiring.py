"""Turning telemetry and the integrations on and off."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Unpack

from otelhooks.core import probes, process_changes
from otelhooks.loading.loader import loader
from otelhooks.settings import Settings, load

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

    from otelhooks.keywords import SettingsKeywords
    from otelhooks.telemetry.session import Session


def instrument(
    tracer_provider: "TracerProvider | None" = None,
    logger_provider: Any = None,
    meter_provider: "MeterProvider | None" = None,
    **settings: "Unpack[SettingsKeywords]",
) -> None:
    """Export the events and subscribers of every registry, and switch on the integrations.

    It uses the given providers, else the application's global ones, even if those are set later.
    It installs none. A second call replaces the first. A wrong setting raises `ValueError`.
    """
    attach([tracer_provider, logger_provider, meter_provider], settings, strict=True)


def uninstrument() -> None:
    """Stop exporting. Subscribers, and the integrations that feed them, carry on."""
    probes.active = None
    loader.follow_telemetry(False)


def configure(**settings: "Unpack[SettingsKeywords]") -> None:
    """Build the providers that the application lacks from the `OTEL_*` variables, and instrument.

    With no endpoint or exporter set it opens no socket, and prints a summary at exit.
    """
    start(settings, strict=True)


def flush(timeout: float = 10.0) -> bool:
    """Send what is queued, and carry on. Returns whether all of it went within `timeout` seconds.

    It is for a serverless handler, whose process is frozen once it has returned.
    """
    return not _has_session() or _session().flush(timeout)


def shutdown(timeout: float = 30.0) -> bool:
    """Send what `configure` has queued, stop exporting, and undo our changes to the process.

    Returns whether all of it was sent. The sending happens by itself at exit.
    """
    flushed = not _has_session() or _session().shutdown(timeout)
    loader.follow_telemetry(False)
    process_changes.undo_all()
    return flushed


def attach(providers: list[Any], settings: Mapping[str, object], strict: bool) -> None:
    chosen = load(settings, strict=strict)
    try:
        from otelhooks.telemetry.export.destinations import Destinations

        _session().instrument(Destinations(*providers), chosen)
    finally:
        _switch_on(chosen)


def start(settings: Mapping[str, object], strict: bool) -> None:
    chosen = load(settings, strict=strict)
    try:
        _session().configure(chosen, now=strict)
    finally:  # Guards and plugins don't depend on telemetry.
        _switch_on(chosen)


def _switch_on(chosen: Settings) -> None:
    loader.follow_telemetry(probes.active is not None)
    loader.switch_on(chosen)


def _has_session() -> bool:
    return _session.cache_info().currsize > 0


@cache
def _session() -> "Session":
    from otelhooks.loading import notes
    from otelhooks.telemetry.session import Session

    return Session(notes, _print_summary)


def _print_summary(*what: Any) -> None:
    from otelhooks.report.render.exit_summary import print_summary  # It loads rich.

    print_summary(*what)
