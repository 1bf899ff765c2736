"""The plan that `OTEL_CONFIG_FILE` asks for.

The SDK reads the file. Each exporter in it becomes the `OTEL_*` variables that would ask for the
same, so it gets our own OTLP client and our queues.
"""

import errno
from collections.abc import Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.export import variables
from otelhooks.export.otlp.endpoint import MOST_SECONDS, Endpoint
from otelhooks.export.plan import Exporter, Plan, Scraped
from otelhooks.runtime.sdk import declarative
from otelhooks.settings import SettingsError

_NEEDS = "reading it needs the package opentelemetry-configuration, and a recent SDK"
_BATCHING = ("max_queue_size", "max_export_batch_size", "schedule_delay")


def plan_from_file(path: str, signals: Sequence[str]) -> Plan:
    """A file that can't be obeyed gets one warning, and then nothing is exported."""
    try:
        return from_file(path, signals)
    except SettingsError as error:
        message = "otelhooks: OTEL_CONFIG_FILE (%s) can't be used, so we export nothing: %s"
        warn_once(path, message, path, error)
        return Plan({})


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
