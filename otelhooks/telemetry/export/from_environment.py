"""The exporters that the standard `OTEL_*` variables ask for."""

import logging
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from otelhooks.settings import SettingsError
from otelhooks.telemetry.process.forks import gate

SIGNALS = ("traces", "logs", "metrics")
_PROTOCOLS = {"grpc": "otlp_proto_grpc", "http/protobuf": "otlp_proto_http"}
# The gRPC exporters raise. The HTTP ones log this, and fail as they do in an outage.
_UNENCODABLE = re.compile(r"Failed to encode \w+ batch")

_sending = threading.local()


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


class Sender:
    """An exporter that keeps its complaints for one warning at exit."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._exporter: Any = None
        self._failing = False
        self.complaint = ""
        for name, logger in list(logging.root.manager.loggerDict.items()):
            if name.startswith("opentelemetry.exporter") and isinstance(logger, logging.Logger):
                logger.addFilter(_keep_complaint)

    @property
    def exporter(self) -> Any:
        if self._exporter is None:
            self._exporter = self._make()
        return self._exporter

    def send(self, batch: object) -> bool:
        """Whether the batch arrived. It raises only if the batch can't be encoded."""
        # A program that forks should not wait long for an endpoint that is known to be failing.
        with gate.exporting(0.05 if self._failing else 1.0, self.close):
            self._failing = not self._export(batch)
        return not self._failing

    def _export(self, batch: object) -> bool:
        try:
            exporter = self.exporter
        except Exception as error:
            self.complaint = f"{type(error).__name__}: {error}"
            return False
        _sending.sender, earlier = self, self.complaint
        try:
            if exporter.export(batch).name == "SUCCESS":
                return True
        except OSError as error:
            self.complaint = str(error)
        finally:
            _sending.sender = None
        if self.complaint is not earlier and _UNENCODABLE.match(self.complaint):
            raise ValueError(self.complaint)
        # A fresh gRPC channel connects at once; this one would back off for up to two minutes.
        self.close()
        return False

    def close(self) -> bool:
        """Returns whether it was open."""
        exporter, self._exporter = self._exporter, None
        if exporter is not None:
            with suppress(Exception):
                exporter.shutdown()
        return exporter is not None


def _keep_complaint(record: logging.LogRecord) -> bool:
    sender = getattr(_sending, "sender", None)
    if sender is not None:
        sender.complaint = record.getMessage()
    return sender is None
