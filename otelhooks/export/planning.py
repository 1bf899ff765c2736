"""Makes the plan for the signals that the application has no provider for."""

from otelhooks.core.faults import warn_once
from otelhooks.export import from_environment, variables
from otelhooks.export.plan import Exporter, Plan
from otelhooks.runtime.sdk.global_providers import application_provider
from otelhooks.settings import SettingsError


def plan() -> Plan:
    """What is wrong gets one warning, and is left out."""
    signals = [signal for signal in variables.SIGNALS if not application_provider(signal)]
    path = variables.config_file()
    if not (path and signals) or variables.sdk_disabled():
        return Plan({signal: _exporters(signal) for signal in signals})
    from otelhooks.export import from_file

    try:
        return from_file.plan(path, signals)
    except SettingsError as error:
        message = "otelhooks: OTEL_CONFIG_FILE (%s) can't be used, so we export nothing: %s"
        warn_once(path, message, path, error)
        return Plan({})


def _exporters(signal: str) -> dict[str, Exporter]:
    try:
        return from_environment.exporters(signal)
    except SettingsError as error:
        warn_once(str(error), "otelhooks: %s (ignored)", error)
        return {}
