"""The exporters and the limits that the standard `OTEL_*` variables ask for."""

from otelhooks.core.faults import warn_once
from otelhooks.export import variables
from otelhooks.export.otlp.endpoint import Endpoint
from otelhooks.export.plan import Exporter
from otelhooks.settings import SettingsError

_OTLP_NAMES = {"otlp": "", "otlp_proto_http": "http/protobuf", "otlp_proto_grpc": "grpc"}


def check() -> None:
    """Raises `SettingsError` if a variable is wrong."""
    for signal in variables.SIGNALS:
        exporters(signal)


def exporters(signal: str) -> dict[str, Exporter]:
    """The exporters that are asked for, by name. None of them is loaded yet."""
    return {name: _exporter(signal, name) for name in variables.exporter_names(signal)}


def number(variable: str, default: int, least: int = 1) -> int:
    value = variables.text(variable)
    if value.isdecimal() and int(value) >= least:
        return int(value)
    if value:
        message = "otelhooks: %s must be a whole number from %d up, not %r"
        warn_once(variable, message, variable, least, value)
    return default


def _exporter(signal: str, name: str) -> Exporter:
    if name in _OTLP_NAMES:
        endpoint = Endpoint.for_signal(signal, _OTLP_NAMES[name])
        transport = "grpc" if endpoint.protocol == "grpc" else "http"
        # Only the SDK's own exporters can use its credential providers.
        prefix = f"OTEL_PYTHON_EXPORTER_OTLP_{transport.upper()}"
        owners = (prefix, f"{prefix}_{signal.upper()}")
        if not any(variables.text(f"{owner}_CREDENTIAL_PROVIDER") for owner in owners):
            return endpoint
        name = f"otlp_proto_{transport}"
    from importlib.metadata import entry_points

    installed = entry_points(group=f"opentelemetry_{signal}_exporter")
    if name not in installed.names:
        valid = ", ".join(sorted({"none", *installed.names}))
        variable = f"OTEL_{signal.upper()}_EXPORTER"
        raise SettingsError(f"{variable}: no exporter {name!r} is installed; there are {valid}")
    return installed[name].load
