"""What to export and where, as the `OTEL_*` variables or `OTEL_CONFIG_FILE` say.

The SDK reads the file. Each exporter in it becomes the variables that would ask for the same, so it
gets our own OTLP client and our queues.
"""

import errno
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.export import variables
from otelhooks.export.otlp.endpoint import MOST_SECONDS, Endpoint
from otelhooks.export.sender import BatchSender
from otelhooks.runtime.sdk import declarative
from otelhooks.settings import SettingsError

_OTLP_NAMES = {"otlp": "", "otlp_proto_http": "http/protobuf", "otlp_proto_grpc": "grpc"}
_NEEDS = "reading it needs the package opentelemetry-configuration, and a recent SDK"
_BATCHING = ("max_queue_size", "max_export_batch_size", "schedule_delay")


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


def make_plan(signals: Sequence[str]) -> Plan:
    """The plan for these signals. A setting that is wrong gets one warning, and is left out."""
    path = variables.config_file()
    if not (path and signals) or variables.sdk_disabled():
        return Plan({signal: _valid_exporters(signal) for signal in signals})
    try:
        return from_file(path, signals)
    except SettingsError as error:
        message = "otelhooks: OTEL_CONFIG_FILE (%s) can't be used, so we export nothing: %s"
        warn_once(path, message, path, error)
        return Plan({})


def _valid_exporters(signal: str) -> dict[str, Exporter]:
    try:
        return from_variables(signal)
    except SettingsError as error:
        warn_once(str(error), "otelhooks: %s (ignored)", error)
        return {}


def otlp_sender(endpoint: Endpoint) -> BatchSender:
    """Our OTLP client for `endpoint`. This is what imports protobuf and `ssl`, or gRPC."""
    if endpoint.protocol == "grpc":
        from otelhooks.export.otlp.over_grpc import GrpcSender

        return GrpcSender(endpoint)
    from otelhooks.export.otlp.over_http import HttpSender

    return HttpSender(endpoint)


# From the variables.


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


# From a file.


def from_file(path: str, signals: Sequence[str]) -> Plan:
    """Read the file, for these signals. Raises `SettingsError` if it can't be obeyed."""
    try:
        return _plan_of(declarative.load(path), signals)
    except Exception as error:
        let_through(error)
        if getattr(error.__cause__ or error, "errno", None) in (errno.EMFILE, errno.ENFILE):
            raise  # A lack of descriptors passes, so the start-up is to try again.
        is_missing = isinstance(error, ImportError) and error.name == declarative.PACKAGE
        raise SettingsError(_NEEDS if is_missing else " ".join(str(error).split())) from None


def _plan_of(config: Any, signals: Sequence[str]) -> Plan:
    if config.disabled:
        return Plan({})
    exporters: dict[str, dict[str, Exporter]] = {signal: {} for signal in signals}
    values = {}
    for signal in signals:
        for number, stage in enumerate(declarative.stages(config, signal), 1):
            name = f"exporter {number}"
            exporters[signal][name], values[signal, name] = _exporter_of(signal, stage)
    options = {signal: declarative.provider_options(config, signal) for signal in signals}
    resources = declarative.resources(config)
    if "traces" in signals:
        declarative.set_propagator(config)
    return Plan(exporters, values, options, resources)


def _exporter_of(signal: str, stage: Any) -> tuple[Exporter, dict[str, str]]:
    """The exporter of one of the file's processors or readers, and its variables."""
    if signal == "metrics" and stage.periodic is None:
        return Scraped(declarative.reader_maker(stage)), {}
    if (pacing := stage.periodic if signal == "metrics" else stage.batch or stage.simple) is None:
        raise ValueError(f"a processor of {signal} is neither batch nor simple")
    otlp = _otlp(signal, pacing.exporter)
    given = {**_pace(signal, pacing), **otlp}
    values = {f"OTEL_{name}": str(value) for name, value in given.items() if value is not None}
    if not otlp:
        return partial(declarative.exporter_maker, signal, pacing.exporter), values
    return variables.with_file_values(values, partial(Endpoint.for_signal, signal)), values


def _pace(signal: str, pacing: Any) -> dict[str, object]:
    if signal == "metrics":
        return {"METRIC_EXPORT_INTERVAL": pacing.interval}
    prefix = "BSP" if signal == "traces" else "BLRP"
    if not hasattr(pacing, "schedule_delay"):  # A simple processor, which sends each item at once.
        return {f"{prefix}_SCHEDULE_DELAY": 0}
    return {f"{prefix}_{name.upper()}": getattr(pacing, name) for name in _BATCHING}


def _otlp(signal: str, exporter: Any) -> dict[str, object]:
    if (otlp := exporter.otlp_http or exporter.otlp_grpc) is None:
        return {}
    is_json = _word(otlp, "encoding") == "json"
    headers = [f"{each.name}={quote(each.value)}" for each in otlp.headers or () if each.value]
    milliseconds = otlp.timeout
    if milliseconds is not None and milliseconds <= MOST_SECONDS:
        milliseconds /= 1000  # The variable takes such a small number for seconds.
    given = {
        "PROTOCOL": "grpc" if exporter.otlp_grpc else "http/json" if is_json else "http/protobuf",
        f"{signal.upper()}_ENDPOINT": otlp.endpoint,
        "HEADERS": ",".join([otlp.headers_list or "", *headers]),
        "COMPRESSION": otlp.compression,
        "TIMEOUT": milliseconds,
        "INSECURE": getattr(otlp.tls, "insecure", None),
        "CERTIFICATE": getattr(otlp.tls, "ca_file", None),
        "CLIENT_CERTIFICATE": getattr(otlp.tls, "cert_file", None),
        "CLIENT_KEY": getattr(otlp.tls, "key_file", None),
        "METRICS_TEMPORALITY_PREFERENCE": _word(otlp, "temporality_preference").replace("_", ""),
        "METRICS_DEFAULT_HISTOGRAM_AGGREGATION": _word(otlp, "default_histogram_aggregation"),
    }
    return {f"EXPORTER_OTLP_{name}": value for name, value in given.items()}


def _word(holder: Any, name: str) -> str:
    """The text of an enum's member, or nothing if it is not set."""
    return getattr(getattr(holder, name, None), "value", "")
