"""urllib3, through which requests and botocore send."""

import io
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

from otelhooks.kit import Seam, arguments_of
from otelhooks.wire.exchange import Exchange, Message
from otelhooks.wire.routes import may_go_to_a_model
from otelhooks.wire.sending import Transport, as_decoded
from otelhooks.wire.tap import Tap

_READ_SIZE = 65_536


class _Request(Transport):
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
        body = self._arguments.get("body")
        if isinstance(body, io.BytesIO):
            return body.getvalue()
        return body.encode() if isinstance(body, str) else body if isinstance(body, bytes) else None

    def transmit(self, changed: Message | None) -> Any:
        arguments = self._arguments
        if changed is not None:
            url = self._url._replace(path=changed.path).geturl()
            arguments = {**arguments, "url": url, "body": changed.body, "headers": self.headers}
            arguments["chunked"] = False
        return self._urlopen(**arguments)

    def status_of(self, response: Any) -> int:
        return int(response.status)

    async def follow(self, response: Any, exchange: Exchange, awaited: bool) -> Any:
        if self._arguments.get("preload_content", True):
            tap = Tap(exchange, response.headers, is_decoded=response.decode_content)
            response._body = await tap.pass_whole(response.data, awaited)
            return response
        tap = Tap(exchange, response.headers, is_decoded=False)
        more = _reader_of(response)
        headers, whole = response.headers.copy(), None
        if tap.holds_all:
            try:
                whole = b"".join(iter(partial(tap.read, more), b""))
            except BaseException:
                response.close()
                raise
        if tap.is_guarded:
            as_decoded(headers, whole)
        body = _Body(partial(tap.read, more), whole, headers.get("content-length"))
        return _response_class(response.__class__)(response, body, headers, tap)


def _as_text(value: Any) -> Any:
    return value.decode("latin-1") if isinstance(value, bytes) else value


def _reader_of(response: Any) -> Callable[[], bytes]:
    """Gives bytes as soon as some have come."""
    if hasattr(response, "read1") and not response.chunked:
        return partial(response.read1, _READ_SIZE, decode_content=False)
    return partial(next, response.stream(_READ_SIZE, decode_content=False), b"")


class _Body(io.RawIOBase):
    """The tap as a file."""

    def __init__(self, read: Callable[[], bytes], whole: bytes | None, length: str | None) -> None:
        self._read, self._rest = read, memoryview(whole or b"")
        self._left = int(length) if length and length.isdecimal() else -1

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(self._read())
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        self._left -= size
        if size and not self._left:  # A reader that knows the length doesn't ask for the end.
            self._read()
        return size


@cache
def _response_class(base: Any) -> Any:
    class Tapped(base):  # type: ignore[misc]
        """The library's own response, on our file. The real one keeps the connection."""

        def __init__(self, real: Any, body: _Body, headers: Any, tap: Tap) -> None:
            self._real, self._tap = real, tap
            kept = {
                name: getattr(real, name) for name in ("status", "version", "reason", "retries")
            }
            options = {"preload_content": False, "decode_content": real.decode_content}
            options |= {"request_url": real.geturl(), "enforce_content_length": False}
            super().__init__(io.BufferedReader(body), headers, **kept, **options)
            self._original_response = real._original_response  # requests reads cookies there.

        def stream(self, amt: Any = _READ_SIZE, decode_content: Any = None) -> Iterator[bytes]:
            """Each chunk as it comes, as a chunked response gives it."""
            if not (self.chunked and hasattr(self, "read1")):
                return super().stream(amt, decode_content)  # type: ignore[no-any-return]
            return iter(partial(self.read1, amt, decode_content), b"")

        def release_conn(self) -> None:
            self._real.release_conn()

        def close(self) -> None:
            self._tap.close()
            self._real.close()
            super().close()

    return Tapped


def _urlopen(wrapped: Any, pool: Any, args: Any, kwargs: Any) -> Any:
    url = args[1] if len(args) > 1 else kwargs.get("url")
    if not (isinstance(url, str) and may_go_to_a_model(url.partition("?")[0])):
        return wrapped(*args, **kwargs)
    return _Request(wrapped, pool, arguments_of(wrapped, args, kwargs)).send()


SEAMS = [Seam("urllib3.connectionpool:HTTPConnectionPool", "urlopen", _urlopen, guards=True)]
