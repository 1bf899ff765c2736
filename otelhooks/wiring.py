"""Turning telemetry and the integrations on and off."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Unpack

from otelhooks.core import probes
from otelhooks.export import variables
from otelhooks.loading import on_first_use  # noqa: F401  For its effect.
from otelhooks.loading.loader import loader
from otelhooks.runtime.process import changes
from otelhooks.settings import Settings, load

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

    from otelhooks.keywords import SettingsKeywords
    from otelhooks.runtime.session import Session


def instrument(
    tracer_provider: "TracerProvider | None" = None,
    logger_provider: Any = None,
    meter_provider: "MeterProvider | None" = None,
    **settings: "Unpack[SettingsKeywords]",
) -> None:
    """Turn on telemetry and the integrations, in an application that sets up OpenTelemetry itself.

    A provider that you leave out is the global one, even if that is set later. No provider is
    installed. The settings are those of `configure`, except that `out` records nothing. A second
    call replaces the first.

    Raises:
        ValueError: A setting is unknown, or has a wrong value.
        SystemExit: A module in `hooks` failed to load.
    """
    attach([tracer_provider, logger_provider, meter_provider], settings, strict=True)


def uninstrument() -> None:
    """Stop exporting, and stop timing the subscribers of event systems.

    Your subscribers carry on, and so do the integrations that announce events to them.
    """
    probes.active = None
    loader.follow_telemetry(False)


def configure(**settings: "Unpack[SettingsKeywords]") -> None:
    """Turn on telemetry and the integrations, and set up OpenTelemetry from the `OTEL_*` variables.

    Only the providers that the application lacks are built. With no endpoint or exporter set, no
    socket is opened and a summary is printed at exit. A second call replaces the settings.

    A setting that is left out, or is `None`, comes from its variable or the settings file.

    Raises:
        ValueError: A setting or an `OTEL_*` variable is wrong.
        SystemExit: A module in `hooks` failed to load.
    """
    start(settings, strict=True)


def flush(timeout: float = 10.0) -> bool:
    """Send the telemetry that is queued, and carry on.

    Call it at the end of a serverless handler, whose process is frozen once it has returned.

    Returns:
        Whether all of it was sent within `timeout` seconds.
    """
    return not _has_session() or _session().flush(timeout)


def shutdown(timeout: float = 30.0) -> bool:
    """Send what `configure` has queued, stop exporting, and undo our changes to the process.

    Most programs don't need this, since what is queued is also sent at exit.

    Returns:
        Whether all of it was sent within `timeout` seconds.
    """
    flushed = not _has_session() or _session().shutdown(timeout)
    loader.follow_telemetry(False)
    changes.undo_all()
    return flushed


def attach(providers: list[Any], settings: Mapping[str, object], strict: bool) -> None:
    chosen = load(settings, strict=strict)
    try:
        if not variables.sdk_disabled():
            _session().instrument(providers, chosen)
    finally:
        _switch_on(chosen)


def start(settings: Mapping[str, object], strict: bool) -> None:
    chosen = load(settings, strict=strict)
    try:
        if not variables.sdk_disabled():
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
    from otelhooks.runtime.session import Session

    return Session()
