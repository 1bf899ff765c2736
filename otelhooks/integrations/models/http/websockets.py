"""The client side of WebSockets, in the `websockets` package and in aiohttp.

We can't read a model's session in the `websocket-client` package, and only warn of it.
"""

import sys
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from otelhooks.kit import Seam, after, arguments_of, contained, contextmanager, run_now
from otelhooks.wire.sessions import SocketSession

_DATA = (str, bytes, bytearray, memoryview)
_KEY = "_otelhooks_session"


def _session_of(connection: Any) -> SocketSession | None:
    """The connection's session, or None once we know that it doesn't go to a model."""
    state = connection.__dict__
    if _KEY not in state:
        state.setdefault(_KEY, _new_session(connection))
    session: SocketSession | None = state[_KEY]
    return None if session is None or session.is_ignored else session


@contained
def _new_session(connection: Any) -> SocketSession | None:
    """A session for a client's connection. None for a server's, which has the same methods."""
    if hasattr(connection, "_response"):  # aiohttp's.
        return SocketSession(
            connection._response.url.host or "", connection._response.url.raw_path_qs
        )
    if getattr(connection, "is_client", False) and hasattr(connection, "path"):  # Legacy API.
        headers, target = connection.request_headers, connection.path
    elif getattr(connection, "request", None) and connection.protocol.side.name == "CLIENT":
        headers, target = connection.request.headers, connection.request.path
    else:
        return None
    return SocketSession("".join(headers.get_all("Host")[-1:]).partition(":")[0], target)


def _seam(target: str, name: str, function: Callable[..., Any], **options: Any) -> Seam:
    """A seam that calls `function(session, wrapped, args, kwargs)` if there is a session."""

    def wrapper(wrapped: Any, connection: Any, args: Any, kwargs: Any) -> Any:
        if (session := _session_of(connection)) is None:
            return wrapped(*args, **kwargs)
        return function(session, wrapped, args, kwargs)

    return Seam(target, name, wrapper, guards=True, **options)


def _close(session: SocketSession, close: Any, args: Any, kwargs: Any) -> Any:
    """End the open answers.

    If there is a close code already, the server closed, and they failed.
    """
    session.close(ConnectionError() if getattr(close.__self__, "close_code", None) else None)
    return close(*args, **kwargs)


async def _send(
    session: SocketSession,
    send: Any,
    args: Any,
    kwargs: Any,
    awaited: bool = True,
    name: str = "message",
) -> Any:
    given = whole = args[0] if args else kwargs.get(name)
    is_in_pieces = isinstance(given, Iterable) or (awaited and isinstance(given, AsyncIterable))
    if is_in_pieces and not isinstance(given, (*_DATA, Mapping)) and session.may_go_to_a_model():
        pieces: Any = given
        given = list(pieces) if isinstance(pieces, Iterable) else [each async for each in pieces]
        whole = given and ("" if isinstance(given[0], str) else b"").join(given)

    def transmit(data: Any) -> Any:
        message = given if data is whole else data
        return send(message, *args[1:], **kwargs) if args else send(**{**kwargs, name: message})

    if isinstance(whole, _DATA):
        return await session.send(whole, transmit, awaited)  # type: ignore[arg-type]
    return await transmit(whole) if awaited else transmit(whole)


def _send_sync(session: SocketSession, send: Any, args: Any, kwargs: Any) -> Any:
    return run_now(_send(session, send, args, kwargs, awaited=False))


@contextmanager
def _closing_with_connection(session: SocketSession) -> Iterator[None]:
    try:
        yield
    except sys.modules["websockets.exceptions"].ConnectionClosed as error:
        session.close(error)
        raise


def _decoded(data: Any, decode: bool | None) -> Any:
    """Apply this call's `decode`: a held message may have been read by a call with another."""
    if decode is None or isinstance(data, str) == decode:
        return data
    return data.decode() if decode else data.encode()


async def _recv(session: SocketSession, recv: Any, args: Any, kwargs: Any) -> Any:
    with _closing_with_connection(session):
        data = await session.receive(partial(recv, *args, **kwargs), awaited=True)
    return _decoded(data, args[0] if args else kwargs.get("decode"))


def _recv_sync(session: SocketSession, recv: Any, args: Any, kwargs: Any) -> Any:
    given = arguments_of(recv, args, kwargs)
    more = partial(recv, *args, **kwargs)
    if (timeout := given.get("timeout")) is not None:
        deadline = time.monotonic() + timeout
        timeouts = iter([timeout])

        def more() -> Any:  # type: ignore[misc]
            left = next(timeouts, max(deadline - time.monotonic(), 0))
            return recv(**{**given, "timeout": left})

    with _closing_with_connection(session):
        return _decoded(run_now(session.receive(more, awaited=False)), given.get("decode"))


def _recv_streaming(session: SocketSession, recv_streaming: Any, args: Any, kwargs: Any) -> Any:
    """Give a model's message as one fragment, since we can read it only when it is whole."""
    if not session.may_go_to_a_model():
        return recv_streaming(*args, **kwargs)
    recv = partial(recv_streaming.__self__.recv, **arguments_of(recv_streaming, args, kwargs))

    def piece() -> Iterator[Any]:
        yield recv()

    async def async_piece() -> AsyncIterator[Any]:
        yield await recv()

    return async_piece() if hasattr(recv_streaming.__self__, "loop") else piece()


def _on_connection_lost(connection: Any, *_: Any) -> None:
    """End the open answers, unless the program has messages left to read.

    A program may abort the transport and never call `recv` again.
    """
    session = connection.__dict__.get(_KEY)
    if session is not None and session.dialect and not connection.recv_messages.frames:
        session.close(connection.protocol.close_exc)


class _NoData(Exception):
    """aiohttp has returned a message with no data: a ping, or the end of the connection."""


async def _aiohttp_receive(session: SocketSession, receive: Any, args: Any, kwargs: Any) -> Any:
    aiohttp, last = sys.modules["aiohttp"], None
    kinds = aiohttp.WSMsgType

    async def more() -> Any:
        nonlocal last
        last = await receive(*args, **kwargs)
        if last.type not in (kinds.TEXT, kinds.BINARY):
            raise _NoData
        return last.data

    try:
        data = await session.receive(more, awaited=True)
    except _NoData:
        assert last is not None
        if last.type not in (kinds.PING, kinds.PONG):
            session.close(last.data if last.type is kinds.ERROR else ConnectionError())
        return last
    if last is not None and last.data is data:
        return last
    return aiohttp.WSMessage(kinds.TEXT if isinstance(data, str) else kinds.BINARY, data, "")


def _on_connect(connection: Any, url: str, **_: Any) -> None:
    connection.__dict__[_KEY] = SocketSession("", urlsplit(url).path)


def _send_and_warn(session: SocketSession, send: Any, args: Any, kwargs: Any) -> Any:
    if isinstance(data := args[0] if args else kwargs.get("payload"), str | bytes):
        session.only_warn(data, "websocket-client")
    return send(*args, **kwargs)


_CLIENT = "websocket._core:WebSocket"
_ASYNC = "websockets.asyncio.client:ClientConnection"
_SYNC = "websockets.sync.client:ClientConnection"
_LEGACY = "websockets.legacy.client:WebSocketClientProtocol"
_AIOHTTP = "aiohttp.client_ws:ClientWebSocketResponse"

SEAMS = [
    *(_seam(target, "close", _close) for target in (_ASYNC, _SYNC, _LEGACY, _AIOHTTP)),
    *(_seam(target, "send", _send) for target in (_ASYNC, _LEGACY)),
    *(_seam(target, "recv", _recv) for target in (_ASYNC, _LEGACY)),
    *(_seam(target, "recv_streaming", _recv_streaming) for target in (_ASYNC, _SYNC)),
    Seam(_ASYNC, "connection_lost", after(_on_connection_lost)),
    _seam(_SYNC, "send", _send_sync),
    _seam(_SYNC, "recv", _recv_sync),
    _seam(_AIOHTTP, "send_str", partial(_send, name="data")),
    _seam(_AIOHTTP, "send_bytes", partial(_send, name="data")),
    _seam(_AIOHTTP, "send_frame", _send, optional=True),
    _seam(_AIOHTTP, "receive", _aiohttp_receive),
    Seam(_CLIENT, "connect", after(_on_connect), optional=True),
    _seam(_CLIENT, "send", _send_and_warn, optional=True),
]
