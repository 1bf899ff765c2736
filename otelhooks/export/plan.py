"""What to export and where, as the `OTEL_*` variables say. `from_file.py` is the other source."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from otelhooks.core.faults import warn_once
from otelhooks.export import variables
from otelhooks.export.otlp.endpoint import Endpoint
from otelhooks.settings import SettingsError

if TYPE_CHECKING:
    from otelhooks.export.sender import BatchSender

_OTLP_NAMES = {"otlp": "", "otlp_proto_http": "http/protobuf", "otlp_proto_grpc": "grpc"}


class Scraped(NamedTuple):
    """A metric reader that a backend pulls from."""

    make: Callable[[], Any]


Exporter = Endpoint | Scraped | Callable[[], Any]
"""Where our own OTLP client is to send; a reader; or a function that loads an exporter's class."""


class Plan(NamedTuple):
    """All but `exporters` is empty unless it comes from a file. Each mapping is by signal."""

    exporters: Mapping[str, Mapping[str, Exporter]]
    """The exporters, by name."""
    variables: Mapping[tuple[str, str], Mapping[str, str]] = {}
    """For each signal and name, that exporter's settings as variables."""
    options: Mapping[str, dict[str, Any]] = {}
    """The provider's arguments, such as its sampler or its views."""
    resources: tuple[Any, Any] | None = None
    """The resource, and the part of it that the user wrote out."""


def plan_from_variables(signals: Sequence[str]) -> Plan:
    """A variable that is wrong gets one warning, and its signal is not exported."""
    return Plan({signal: _valid_exporters(signal) for signal in signals})


def _valid_exporters(signal: str) -> dict[str, Exporter]:
    try:
        return from_variables(signal)
    except SettingsError as error:
        warn_once(str(error), "otelhooks: %s (ignored)", error)
        return {}


def otlp_sender(endpoint: Endpoint) -> "BatchSender":
    """Our OTLP client for `endpoint`. This is what imports protobuf and `ssl`, or gRPC."""
    if endpoint.protocol == "grpc":
        from otelhooks.export.otlp.over_grpc import GrpcSender

        return GrpcSender(endpoint)
    from otelhooks.export.otlp.over_http import HttpSender

    return HttpSender(endpoint)


def check_variables() -> None:
    """Raises `SettingsError` if a variable is wrong."""
    for signal in variables.SIGNALS:
        from_variables(signal)


def from_variables(signal: str) -> dict[str, Exporter]:
    """The exporters that are asked for, by name. None of them is loaded yet."""
    return {name: _named_exporter(signal, name) for name in variables.exporter_names(signal)}


def _named_exporter(signal: str, name: str) -> Exporter:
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
