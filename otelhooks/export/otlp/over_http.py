"""OTLP over HTTP, on the standard library alone.

`requests` would write to the program's log, and once imported it can't be monkey-patched. Each
request has its own connection, so that we hold no descriptor while there is nothing to send.
"""

import base64
import encodings.idna  # noqa: F401  A connection would import it, which the last flush must not.
import gzip
import http.client
import ipaddress
import os
import ssl
import time
import urllib.request
import zlib
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache, partial
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import certifi

from otelhooks.core.version import __version__
from otelhooks.export.otlp.codec import OtlpCodec
from otelhooks.export.otlp.connections import MAX_REPLY, connection, left_until
from otelhooks.export.otlp.endpoint import Endpoint
from otelhooks.export.sender import ExportReply, ReplyStatus

_STATUSES: dict[int, ReplyStatus] = {
    **dict.fromkeys((429, 502, 503, 504), "busy"),
    **dict.fromkeys((404, 405, 501), "unknown_signal"),
    413: "too_large",
}
"""By HTTP status code. Any other but 2xx is a final refusal."""
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": partial(gzip.compress, compresslevel=6),
    "deflate": zlib.compress,
}
_REDIRECTS_OF_A_POST = (307, 308)
_MAX_REDIRECTS = 5


class HttpSender:
    """Makes one attempt to deliver one batch."""

    fork_grace = 0.05

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._codec = OtlpCodec(endpoint.signal, as_json=endpoint.protocol == "http/json")
        url = urlsplit(endpoint.url)
        self._url = url._replace(netloc=endpoint.address).geturl()
        self._headers = {
            "user-agent": f"otelhooks/{__version__}",
            "content-type": self._codec.content_type,
        }
        if endpoint.compression in _COMPRESSORS:
            self._headers["content-encoding"] = endpoint.compression
        self._credentials = {name: _as_sent(value) for name, value in endpoint.headers.items()}
        if url.username is not None:
            login = f"{unquote(url.username)}:{unquote(url.password or '')}".encode()
            self._credentials["authorization"] = f"Basic {base64.b64encode(login).decode()}"
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler(_proxies(url.hostname or "")))
        self._opener.add_handler(_ConnectionOpener(endpoint))

    def send(self, batch: Any, timeout: float) -> ExportReply:
        body = _COMPRESSORS.get(self._endpoint.compression, bytes)(self._codec.request(batch))
        try:
            code, headers, answer = self._post(body, min(timeout, self._endpoint.timeout))
        except (OSError, http.client.HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            status: ReplyStatus = "busy" if isinstance(error, TimeoutError) else "unreachable"
            return ExportReply(status, f"{self._endpoint.address}: {cause}")
        if 200 <= code < 300:
            return self._codec.accepted(answer)
        said = f"HTTP {code} {self._codec.complaint(answer)}".strip()
        pause = _seconds_until(headers.get("Retry-After", ""))
        return ExportReply(_STATUSES.get(code, "refused"), said, retry_after=pause)

    def cancel(self) -> bool:
        return False

    def close(self) -> None:
        pass

    def _post(self, body: bytes, timeout: float) -> tuple[int, Any, bytes]:
        url, deadline = self._url, time.monotonic() + timeout
        for _ in range(_MAX_REDIRECTS + 1):
            is_same_site = urlsplit(url)[:2] == urlsplit(self._url)[:2]
            headers = self._headers | (self._credentials if is_same_site else {})
            request = urllib.request.Request(url, body, headers)
            response, answer = self._opener.open(request, None, left_until(deadline)), b""
            if response is None:
                raise ValueError("it redirects to something other than HTTP")
            # The status stands without its body. A retry would deliver an accepted batch twice.
            with response, suppress(OSError, http.client.HTTPException):
                answer = response.read(MAX_REPLY)
            if response.status not in _REDIRECTS_OF_A_POST:
                break
            url = urljoin(url, response.headers.get("Location", ""))
        return response.status, response.headers, answer


class _ConnectionOpener(urllib.request.AbstractHTTPHandler):
    """Opens connections with our certificates, on sockets that are out of the program's way."""

    http_request = https_request = urllib.request.AbstractHTTPHandler.do_request_

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__()
        # `requests`, which the SDK's exporters use, reads these two as well.
        bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        authority = endpoint.certificate or bundle
        self._files = (authority, endpoint.client_certificate, endpoint.client_key)

    def http_open(self, request: urllib.request.Request) -> Any:
        return self.do_open(partial(connection, http.client.HTTPConnection), request)

    def https_open(self, request: urllib.request.Request) -> Any:
        context = _tls(ssl.SSLContext, *self._files)
        return self.do_open(
            partial(connection, http.client.HTTPSConnection), request, context=context
        )


def _as_sent(value: str) -> str:
    """UTF-8, by way of the Latin-1 in which `http.client` writes a header."""
    return value.encode(errors="surrogateescape").decode("latin-1")


def _proxies(host: str) -> dict[str, str]:
    """The proxies for `host`. `urllib` ignores ALL_PROXY, and address ranges in NO_PROXY."""
    found = urllib.request.getproxies()
    for entry in found.get("no", "").split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return {}
    chosen = {scheme: found.get(scheme) or found.get("all") for scheme in ("http", "https")}
    return {scheme: proxy for scheme, proxy in chosen.items() if proxy}


@lru_cache(maxsize=8)
def _tls(_kind: type, authority: str | None, certificate: str, key: str) -> ssl.SSLContext:
    """A cached TLS context. `_kind` changes the cache's key if the program monkey-patches `ssl`."""
    is_folder = authority and os.path.isdir(authority)
    context = ssl.create_default_context(**{"capath" if is_folder else "cafile": authority})  # type: ignore[arg-type]
    if not authority:
        # Slim container images have no certificates of their own.
        context.load_verify_locations(certifi.where())
    if certificate:
        context.load_cert_chain(certificate, key or None)
    return context


def _seconds_until(retry_after: str) -> float | None:
    """The header is a number of seconds, or a date."""
    if retry_after.strip().isdecimal():
        return float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return None
