"""The exporters that the standard `OTEL_*` variables ask for."""

import os
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from otelhooks.settings import SettingsError

SIGNALS = ("traces", "logs", "metrics")
_PROTOCOLS = {"grpc": "otlp_proto_grpc", "http/protobuf": "otlp_proto_http"}


def endpoint(signal: str) -> str:
    return _otlp_variable(signal, "ENDPOINT")


def sdk_disabled() -> bool:
    return os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"


def exporter_names(signal: str) -> list[str]:
    """With no endpoint and no exporter named there are none, so no socket is ever opened."""
    if sdk_disabled():
        return []
    named = os.environ.get(f"OTEL_{signal.upper()}_EXPORTER", "").strip().lower()
    listed = [name.strip() for name in (named or ("otlp" if endpoint(signal) else "")).split(",")]
    return [
        _otlp(signal) if name == "otlp" else name for name in listed if name not in ("", "none")
    ]


def exporter_entry_points(signal: str) -> list[Any]:
    wanted = exporter_names(signal)
    if not wanted:
        return []
    from importlib.metadata import entry_points

    installed = entry_points(group=f"opentelemetry_{signal}_exporter")
    for name in wanted:
        if name not in installed.names:
            valid = ", ".join(sorted({"none", *installed.names}))
            variable = f"OTEL_{signal.upper()}_EXPORTER"
            raise SettingsError(f"{variable}: no exporter {name!r} is installed; there are {valid}")
    return [installed[name] for name in wanted]


def _otlp(signal: str) -> str:
    protocol = _otlp_variable(signal, "PROTOCOL").lower()
    if not protocol:
        with suppress(ValueError):
            if urlsplit("//" + endpoint(signal).rpartition("//")[2]).port == 4317:
                return _PROTOCOLS["grpc"]
        protocol = "http/protobuf"
    if protocol not in _PROTOCOLS:
        raise SettingsError(
            f"OTEL_EXPORTER_OTLP_PROTOCOL must be grpc or http/protobuf, not {protocol!r}"
        )
    compression = _otlp_variable(signal, "COMPRESSION")
    if compression.lower() not in ("", "none", "gzip", "deflate"):
        raise SettingsError(
            f"OTEL_EXPORTER_OTLP_COMPRESSION must be gzip, deflate or none, not {compression!r}"
        )
    url = endpoint(signal)
    if protocol != "grpc" and url and not url.lower().startswith(("http://", "https://")):
        raise SettingsError(
            f"OTEL_EXPORTER_OTLP_ENDPOINT must start with http:// or https://, not {url!r}"
        )
    return _PROTOCOLS[protocol]


def _otlp_variable(signal: str, suffix: str) -> str:
    own = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{suffix}", "").strip()
    return own or os.environ.get(f"OTEL_EXPORTER_OTLP_{suffix}", "").strip()
