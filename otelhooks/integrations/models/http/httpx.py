"""httpx, and its successor httpx2."""

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, nullcontext
from functools import cache, partial
from typing import Any

from otelhooks.kit import Seam
from otelhooks.wire.exchange import Exchange, Message
from otelhooks.wire.forms import Fields
from otelhooks.wire.routes import may_go_to_a_model
from otelhooks.wire.sending import Transport, as_bytes, fit_headers_to_decoded
from otelhooks.wire.tap import ResponseTap


class _HttpxTransport(Transport):
    def __init__(self, package: str, send: Any, request: Any, path: str) -> None:
        self._httpx, self._send_as_given, self._request = sys.modules[package], send, request
        url = request.url
        self.method, self.host, self.path = request.method, url.host, path
        self.origin, self.query = f"{url.scheme}://{url.netloc.decode()}", url.query.decode()
        self.headers = request.headers.copy()

    def body(self) -> bytes | None:
        stream = self._request.stream
        return getattr(self._request, "_content", None) or as_bytes(
            getattr(stream, "_stream", stream)
        )

    def batch_upload(self) -> bytes | None:
        fields = getattr(self._request.stream, "fields", ())
        purposes = (getattr(each, "value", None) for each in fields if each.name == "purpose")
        return self._request.read() if "batch" in purposes else self.body()

    def form_fields(self) -> Fields | None:
        if (fields := getattr(self._request.stream, "fields", None)) is None:
            return super().form_fields()
        return [(each.name, _value_of(each)) for each in fields]

    def transmit(self, changed: Message | None) -> Any:
        request = self._request
        if changed is not None:
            url = request.url.copy_with(raw_path=self.target_of(changed).encode())
            options = {"headers": self.headers, "extensions": request.extensions}
            request = self._httpx.Request(self.method, url, content=changed.body, **options)
        return self._send_as_given(request)

    def status_of(self, response: Any) -> int:
        return int(response.status_code)

    async def close(self, response: Any, awaited: bool) -> None:
        if awaited:
            await response.aclose()
        else:
            response.close()

    async def tap_response(self, response: Any, exchange: Exchange, awaited: bool) -> Any:
        is_read = hasattr(response, "_content")  # True of one from a mock transport.
        tap = ResponseTap(exchange, response.headers, is_decoded=is_read)
        if is_read:
            response._content = await tap.pass_whole(response.content, awaited)
            return response
        body = response.stream = _stream_class(self._httpx)(response.stream, tap)
        if tap.holds_all:
            body.whole = b"".join([part async for part in body] if awaited else body)
        if tap.is_guarded:
            fit_headers_to_decoded(response.headers, body.whole)
        return response


def _value_of(field: Any) -> object:
    """A form field's value, or None for a file.

    httpx holds a field that has a content type of its own as a file with no name.
    """
    if hasattr(field, "value"):
        return field.value
    return None if field.filename else field.file


class _TappedStream:
    """A response's stream, read through a tap."""

    whole: bytes | None = None

    def __init__(self, stream: Any, tap: ResponseTap) -> None:
        self._stream, self._tap = stream, tap

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __iter__(self) -> Iterator[bytes]:
        if self.whole is not None:
            return iter([self.whole])
        return self._tap.read_all(self._stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self.whole is not None:
            yield self.whole
            return
        chunks = aiter(self._stream)

        async def more() -> bytes:
            async for chunk in chunks:
                if chunk:
                    return bytes(chunk)
            return b""

        async with aclosing(chunks) if hasattr(chunks, "aclose") else nullcontext():
            while part := await self._tap.aread(more):
                yield part

    def close(self) -> None:
        self._tap.close()
        self._stream.close()

    async def aclose(self) -> None:
        self._tap.close()
        await self._stream.aclose()


@cache
def _stream_class(httpx: Any) -> Any:
    """Our stream, with httpx's base classes, since httpx checks for those."""
    return type("TappedStream", (_TappedStream, httpx.SyncByteStream, httpx.AsyncByteStream), {})


def _wrap_send(package: str, send_through_hooks: Any, original: Any) -> Any:
    def send(client: Any, request: Any) -> Any:
        path = request.url.raw_path.decode().partition("?")[0]
        if not may_go_to_a_model(path):
            return original(client, request)
        return send_through_hooks(
            _HttpxTransport(package, partial(original, client), request, path)
        )

    return send


_SEND = "_send_single_request"
"""This is below `send`, so it gets the request after authentication and httpx's event hooks."""
SEAMS = [
    Seam(
        f"{package}:{client}",
        _SEND,
        partial(_wrap_send, package, send_through_hooks),
        guards=True,
        is_plain=True,
    )
    for package in ("httpx", "httpx2")
    for client, send_through_hooks in (("Client", Transport.send), ("AsyncClient", Transport.asend))
]
