"""Where one signal goes and how, from the `OTEL_EXPORTER_OTLP_*` variables."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Self
from urllib.parse import SplitResult, unquote, urlsplit

from otelhooks.core.faults import warn_once
from otelhooks.export import variables
from otelhooks.settings import SettingsError

_PROTOCOLS = ("http/protobuf", "http/json", "grpc")
_GRPC_PORT = 4317
_TIMEOUT = 10.0
MOST_SECONDS = 180
"""A time-out above this is taken to be in milliseconds."""
_NO_LIMIT = 86_400.0
_HTTP_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+=[^\0\r\n]*", re.ASCII)
_GRPC_HEADER = re.compile(r"[\w.-]+=[ -~]*", re.ASCII)


@dataclass(frozen=True, repr=False)  # The URL and the headers may hold credentials.
class Endpoint:
    """One signal's OTLP settings. They are read once, so later changes have no effect."""

    signal: str
    protocol: str
    url: str
    headers: dict[str, str]
    compression: str
    timeout: float
    insecure: bool
    """For gRPC: whether to do without TLS."""
    certificate: str
    client_certificate: str
    client_key: str

    @classmethod
    def for_signal(cls, signal: str, protocol: str = "") -> Self:
        """Read the variables for `signal`. Raises `SettingsError` if one is wrong."""
        read = partial(variables.for_otlp, signal)
        protocol = protocol or read("PROTOCOL").lower() or _protocol_for(read("ENDPOINT"))
        if protocol not in _PROTOCOLS:
            raise _wrong("PROTOCOL", f"be one of {', '.join(_PROTOCOLS)}", protocol)
        compression = read("COMPRESSION").lower() or "none"
        if compression not in ("none", "gzip", "deflate"):
            raise _wrong("COMPRESSION", "be gzip, deflate or none", compression)
        url = _url(signal, protocol)
        scheme, insecure = url.partition("://")[0].lower(), read("INSECURE").lower() == "true"
        return cls(
            *(signal, protocol, url, _headers(read("HEADERS"), protocol), compression),
            _timeout(read("TIMEOUT")),
            scheme == "http" or (insecure and scheme != "https"),
            *(read("CERTIFICATE"), read("CLIENT_CERTIFICATE"), read("CLIENT_KEY")),
        )

    @property
    def address(self) -> str:
        """The host and the port, without any password."""
        return _split(self.url).netloc.rpartition("@")[2]


def _split(url: str) -> SplitResult:
    return urlsplit("//" + url.partition("://")[2] if "://" in url else f"//{url}")


def _protocol_for(url: str) -> str:
    with suppress(ValueError):
        if _split(url).port == _GRPC_PORT:
            return "grpc"
    return "http/protobuf"


def _url(signal: str, protocol: str) -> str:
    url = variables.for_otlp(signal, "ENDPOINT")
    if protocol == "grpc":
        return url or f"http://localhost:{_GRPC_PORT}"
    if not variables.text(f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT"):
        url = f"{(url or 'http://localhost:4318').removesuffix('/')}/v1/{signal}"
    if not url.lower().startswith(("http://", "https://")):
        shown = variables.for_otlp(signal, "ENDPOINT").rpartition("@")[2]
        raise _wrong("ENDPOINT", "start with http:// or https://", shown)
    return url


def _headers(listed: str, protocol: str) -> dict[str, str]:
    headers, valid = {}, _GRPC_HEADER if protocol == "grpc" else _HTTP_HEADER
    for position, item in enumerate(listed.split(","), 1):
        name, equals, value = (unquote(part).strip() for part in item.partition("="))
        if valid.fullmatch(name + equals + value):
            headers[name.lower()] = value
        elif item.strip():  # The warning leaves the item out, since it is likely to hold a token.
            message = (
                "otelhooks: item %d of OTEL_EXPORTER_OTLP_HEADERS is no valid header (ignored)"
            )
            warn_once(position, message, position)
    return headers


def _timeout(given: str) -> float:
    """The time-out in seconds, from a value in seconds or, if it is large, in milliseconds.

    The specification uses milliseconds, and the Python SDK seconds.
    """
    if re.fullmatch(r"\d+\.?\d*|\.\d+", given):
        seconds = float(given) / (1 if float(given) <= MOST_SECONDS else 1000)
        return min(seconds, _NO_LIMIT) or _NO_LIMIT
    if given:
        warn_once(given, "otelhooks: OTEL_EXPORTER_OTLP_TIMEOUT must be a number, not %r", given)
    return _TIMEOUT


def _wrong(suffix: str, demand: str, value: str) -> SettingsError:
    return SettingsError(f"OTEL_EXPORTER_OTLP_{suffix} must {demand}, not {value!r}")
