"""urllib3, through which requests and botocore send."""

import http.client
import io
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

from otelhooks.kit import Seam, arguments_of
from otelhooks.wire.exchange import Exchange, Message
from otelhooks.wire.routes import may_go_to_a_model
from otelhooks.wire.sending import Transport, as_bytes, fit_headers_to_decoded
from otelhooks.wire.tap import ResponseTap

_READ_SIZE = 65_536


class _Urllib3Transport(Transport):
    def __init__(self, urlopen: Any, pool: Any, arguments: dict[str, Any]) -> None:
        self._urlopen, self._arguments = urlopen, arguments
        self._url = url = urlsplit(arguments["url"])  # It is absolute only for a proxy.
        self.method, self.path, self.query = arguments["method"].upper(), url.path, url.query
        self.host = url.hostname or pool.host
        netloc = url.netloc or (f"{pool.host}:{pool.port}" if pool.port else pool.host)
        self.origin = f"{url.scheme or pool.scheme}://{netloc}"
        given = (arguments.get("headers") or pool.headers).items()
        self.headers = sys.modules["urllib3._collections"].HTTPHeaderDict()
        self.headers.update({_as_text(name): _as_text(value) for name, value in given})

    def body(self) -> bytes | None:
        return as_bytes(self._arguments.get("body"))

    def transmit(self, changed: Message | None) -> Any:
        arguments = self._arguments
        if changed is not None:
            url = self._url._replace(path=changed.path).geturl()
            arguments = {**arguments, "url": url, "body": changed.body, "headers": self.headers}
            arguments["chunked"] = False
        return self._urlopen(**arguments)

    async def tap_response(self, response: Any, exchange: Exchange, awaited: bool) -> Any:
        if hasattr(response, "recorded_response"):  # vcrpy's response, not a urllib3 class.
            tap = ResponseTap(exchange, response.headers, is_decoded=True)
            response._content = io.BytesIO(await tap.pass_whole(response.data, awaited))
            return response
        if self._arguments.get("preload_content", True):
            tap = ResponseTap(exchange, response.headers, is_decoded=response.decode_content)
            response._body = await tap.pass_whole(response.data, awaited)
            return response
        tap = ResponseTap(exchange, response.headers, is_decoded=False)
        more = _reader_of(response)
        headers, whole = response.headers.copy(), None
        if tap.holds_all:
            whole = b"".join(iter(partial(tap.read, more), b""))
        if tap.is_guarded:
            fit_headers_to_decoded(headers, whole)
        body = _TappedFile(
            response._fp, partial(tap.read, more), whole, headers.get("content-length")
        )
        return _response_class(response.__class__)(response, body, headers, tap)


def _as_text(value: Any) -> Any:
    return value.decode("latin-1") if isinstance(value, bytes) else value


def _reader_of(response: Any) -> Callable[[], bytes]:
    """A function that returns the response's next bytes as soon as any have come."""
    if not response.chunked:
        if hasattr(response, "read1"):
            return partial(response.read1, _READ_SIZE, decode_content=False)
        if isinstance(file := response._fp, http.client.HTTPResponse) and file.fp is not None:
            response._fp_read = file.read1  # urllib3 1 would wait until it has the whole amount.
    return partial(next, response.stream(_READ_SIZE, decode_content=False), b"")


class _TappedFile:
    """A file that reads from the tap, in place of the `http.client` response below urllib3."""

    def __init__(
        self, real: Any, read: Callable[[], bytes], whole: bytes | None, length: str | None
    ) -> None:
        self._real, self._read, self._rest = real, read, memoryview(whole or b"")
        self._left = int(length) if length and length.isdecimal() else -1
        self.closed = False

    @property
    def fp(self) -> Any:
        """botocore finds the socket through it, to set a time-out."""
        return self._real.fp

    def fileno(self) -> int:
        return int(self._real.fileno())

    def close(self) -> None:
        self.closed = True

    def read1(self, size: int = -1) -> bytes:
        if self.closed or not size:
            return b""
        rest = self._rest or memoryview(self._read())
        data = bytes(rest if size < 0 else rest[:size])
        self._rest, self._left = rest[len(data) :], self._left - len(data)
        if data and not self._left:  # A reader that knows the length doesn't ask for the end.
            self._read()
        self.closed = not (data and self._left)
        return data

    def read(self, size: int = -1) -> bytes:
        data = bytearray()
        while part := self.read1(size - len(data)):
            data += part
        return bytes(data)


@cache
def _response_class(base: Any) -> Any:
    class TappedResponse(base):  # type: ignore[misc]
        """A urllib3 response that reads our file. The real response keeps the connection."""

        # A denial must close it, or the next request would read the rest of this answer.
        _connection = property(lambda self: self._real._connection, lambda *_: None)

        def __init__(self, real: Any, body: _TappedFile, headers: Any, tap: ResponseTap) -> None:
            self._real, self._tap = real, tap
            kept = {
                name: getattr(real, name) for name in ("status", "version", "reason", "retries")
            }
            options = {"preload_content": False, "decode_content": real.decode_content}
            options |= {"request_url": real.geturl(), "enforce_content_length": False}
            super().__init__(body, headers, **kept, **options)
            self._original_response = real._original_response  # requests reads cookies there.
            self._sock_shutdown = getattr(real, "_sock_shutdown", None)

        def read_chunked(self, amt: Any = None, decode_content: Any = None) -> Iterator[bytes]:
            """Each chunk as it comes. `stream` calls this for a chunked response."""
            if not self.chunked:
                yield from super().read_chunked(amt, decode_content)  # It raises.
            if (read := getattr(self, "read1", None)) is None:  # As in `_reader_of`.
                read, self._fp_read = self.read, self._fp.read1
            decodes = bool(decode_content)
            while (data := read(amt or _READ_SIZE, decodes)) or not self.isclosed():
                if data:
                    yield data

        def release_conn(self) -> None:
            self._real.release_conn()

        def close(self) -> None:
            self._tap.close()
            self._real.close()
            super().close()

    return TappedResponse


def _wrap_urlopen(original: Any) -> Any:
    def urlopen(pool: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        if not (isinstance(url, str) and may_go_to_a_model(url.partition("?")[0])):
            return original(pool, method, url, *args, **kwargs)
        send = original.__get__(pool)
        return _Urllib3Transport(
            send, pool, arguments_of(send, (method, url, *args), kwargs)
        ).send()

    return urlopen


_POOL = "urllib3.connectionpool:HTTPConnectionPool"
SEAMS = [Seam(_POOL, "urlopen", _wrap_urlopen, guards=True, is_plain=True)]
