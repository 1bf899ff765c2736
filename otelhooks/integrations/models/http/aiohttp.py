"""aiohttp's HTTP requests. Its WebSockets are in `websockets.py`."""

import asyncio
import sys
from functools import cache, partial
from typing import Any

from otelhooks.kit import Seam, let_through, suppress
from otelhooks.wire.exchange import Exchange, Message
from otelhooks.wire.forms import Fields
from otelhooks.wire.routes import may_go_to_a_model
from otelhooks.wire.sending import Transport, as_bytes, fit_headers_to_decoded
from otelhooks.wire.tap import ResponseTap


class _AiohttpTransport(Transport):
    def __init__(self, send: Any, session: Any, url: Any, arguments: dict[str, Any]) -> None:
        self._send_as_given, self._session, self._arguments = send, session, arguments
        self._url, self.method, self.host = url, arguments["method"].upper(), url.host or ""
        self.origin, self.path, self.query = str(url.origin()), url.raw_path, url.raw_query_string
        self.headers = sys.modules["multidict"].CIMultiDict(arguments.get("headers") or {})

    def body(self) -> bytes | None:
        data, as_json = self._arguments.get("data"), self._arguments.get("json")
        if as_json is not None:
            try:
                data = self._session.json_serialize(as_json)
            except (TypeError, ValueError) as error:
                # aiohttp will raise that too, and send nothing.
                let_through(error)
                return b""
        return as_bytes(getattr(data, "_value", data))  # `_value` is that of a `Payload`.

    def is_a_form(self) -> bool:
        """Also look at the data's type, since aiohttp sets the content type only later."""
        aiohttp = sys.modules["aiohttp"]
        forms = (dict, aiohttp.FormData, aiohttp.MultipartWriter)
        return isinstance(self._arguments.get("data"), forms) or super().is_a_form()

    def form_fields(self) -> Fields | None:
        data = self._arguments.get("data")
        if isinstance(data, dict):
            return [(name, text if isinstance(text, str) else None) for name, text in data.items()]
        if not (fields := getattr(data, "_fields", None)):
            return super().form_fields()
        return [(about["name"], None if "filename" in about else v) for about, _, v in fields]

    def transmit(self, changed: Message | None) -> Any:
        arguments = self._arguments
        if changed is not None:
            self.headers.setdefault("Content-Type", "application/json")
            url = type(self._url)(f"{self.origin}{changed.path}?{self.query}", encoded=True)
            arguments = {**arguments, "str_or_url": url, "headers": self.headers}
            arguments |= {"data": changed.body, "json": None, "chunked": None}
        return self._send_as_given(**arguments)

    async def tap_response(self, response: Any, exchange: Exchange, awaited: bool) -> Any:
        decodes = self._arguments.get("auto_decompress")
        is_decoded = self._session.auto_decompress if decodes is None else decodes
        tap, real = ResponseTap(exchange, response.headers, is_decoded), response.content
        if response._body is not None:  # A middleware has read it.
            response._body = await tap.pass_whole(response._body, awaited)
            return response
        response.content = reader = _reader_class(sys.modules["aiohttp"])(real, tap)
        if tap.holds_all:
            await reader.wait_eof()
        if tap.is_guarded and not is_decoded:
            headers = response.headers.copy()
            fit_headers_to_decoded(headers)
            response._headers = response._cache["headers"] = type(response.headers)(headers)
        return response


class _NoFlowControl:
    """A dummy connection for our reader. The real reader pauses the real connection."""

    connected, _reading_paused = True, False

    def pause_reading(self) -> None: ...

    def resume_reading(self, **_: object) -> None: ...


@cache
def _reader_class(aiohttp: Any) -> Any:
    class TappedReader(aiohttp.StreamReader):  # type: ignore[misc]
        """Where aiohttp's reader would wait for the connection, this one reads from the tap."""

        def __init__(self, real: Any, tap: ResponseTap) -> None:
            super().__init__(_NoFlowControl(), real._low_water, loop=asyncio.get_running_loop())
            self._real, self._tap, self._ends_a_chunk = real, tap, False
            self.begin_http_chunk_receiving()

        async def wait_eof(self) -> None:
            while not self.is_eof():
                await self._wait("wait_eof")

        async def _wait(self, _: str) -> None:
            data = await self._tap.aread(self._more)
            if data:
                self.feed_data(data)
            else:
                self.feed_eof()
            if self._ends_a_chunk:  # `iter_chunks` reports where each chunk ends.
                self.end_http_chunk_receiving()

        async def _more(self) -> bytes:
            data, self._ends_a_chunk = await self._real.readchunk()
            return await self._more() if self._ends_a_chunk and not data else bytes(data)

        def set_exception(self, *cause: Any) -> None:
            """aiohttp calls this when the response is closed."""
            self._tap.close()
            self._real.set_exception(*cause)
            super().set_exception(*cause)

    return TappedReader


def _wrap_request(original: Any) -> Any:
    def _request(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        # If the session has a base URL, the path is that URL's followed by this one.
        base = getattr(session, "_base_url", None)
        url = f"{base.raw_path}{str_or_url}" if base else str(str_or_url)
        if may_go_to_a_model(url.partition("#")[0].partition("?")[0]):
            with suppress(ValueError):  # aiohttp has its own error for a URL that is wrong.
                arguments = {"method": method, "str_or_url": str_or_url, **options}
                send = partial(original, session)
                return _AiohttpTransport(
                    send, session, session._build_url(str_or_url), arguments
                ).asend()
        return original(session, method, str_or_url, **options)

    return _request


SEAMS = [
    Seam("aiohttp.client:ClientSession", "_request", _wrap_request, guards=True, is_plain=True)
]
