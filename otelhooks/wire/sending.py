"""Sends an HTTP request through the hooks. Each HTTP client has a subclass of `Transport`."""

import gzip
import io
from collections import deque
from collections.abc import Callable, MutableMapping
from contextlib import nullcontext
from contextvars import ContextVar, copy_context
from typing import Any

from otelhooks.core.context import holding, put_back
from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import contained, unguarded
from otelhooks.core.interrupts import is_interrupt
from otelhooks.core.registry import default
from otelhooks.core.results import Decision, HookDenied
from otelhooks.kit.requests.senders import ClientCall, note_request, outermost_client
from otelhooks.wire import batches, bodies, forms, routes
from otelhooks.wire.exchange import Exchange, Message, pending_answers

_being_sent: ContextVar[tuple[str, bytes] | None] = ContextVar("otelhooks.leaving", default=None)
"""The path and body that are being sent, so that a second HTTP client below doesn't ask again."""
_last_denied: ContextVar[tuple[Message, Decision] | None] = ContextVar(
    "otelhooks.denied", default=None
)
"""The last request of this thread or task, if it was denied."""

_NOT_IN_MEMORY = "otelhooks: a request to %s streams its body, so no guard could be asked about it"
Sign = Callable[[str, dict[str, str], bytes], dict[str, str]]
"""Takes a URL, headers and a body, and returns the headers with a new signature."""

_MAX_SIGNERS = 256
_signers: deque[tuple[str, Sign]] = deque(maxlen=_MAX_SIGNERS)
"""The latest `Authorization` headers, each with a function that can sign again.

They are not in a context variable, since an async client signs in another thread.
"""


class HTTPError(Exception):
    """The failure of a request that got an error status, if we see the client raise nothing."""

    __module__ = "otelhooks"  # It is exported as an `error.type`.


class Transport:
    """One request of one HTTP client. For an async client, the steps return awaitables."""

    method: str
    origin: str
    """As `https://host:port`."""
    host: str
    path: str
    query: str
    headers: MutableMapping[str, str]
    """A case-insensitive copy. We change it only when `transmit` is given a changed request."""

    def body(self) -> bytes | None:
        """The request's body, or None if it is not in memory."""
        raise NotImplementedError

    def batch_upload(self) -> bytes | None:
        """Like `body`, but it may read a streamed form if that uploads a batch."""
        return self.body()

    def form_fields(self) -> forms.Fields | None:
        """The fields of the form that it sends, or None if we can't read them."""
        body = self.body()
        return forms.fields_in(body) if body else None

    def is_a_form(self) -> bool:
        return "multipart/form-data" in self.headers.get("content-type", "").lower()

    def transmit(self, changed: Message | None) -> Any:
        """Send the request, or else the `changed` path and body. Returns the client's response."""
        raise NotImplementedError

    def status_of(self, response: Any) -> int:
        return int(response.status)

    async def close(self, response: Any, awaited: bool) -> None:
        response.close()

    def target_of(self, message: Message) -> str:
        """The message's path, with this request's query."""
        return f"{message.path}?{self.query}" if self.query else message.path

    async def tap_response(self, response: Any, exchange: Exchange, awaited: bool) -> Any:
        """Return the response for the program, whose body is now read through a `ResponseTap`."""
        raise NotImplementedError

    def send(self) -> Any:
        exchange = self._exchange()
        return self.transmit(None) if exchange is None else run_now(self._send(exchange, False))

    async def asend(self) -> Any:
        exchange = self._exchange()
        return await (self.transmit(None) if exchange is None else self._send(exchange, True))

    def _exchange(self) -> Exchange | None:
        """The exchange for this request, or None if it doesn't go to a model."""
        if routes.may_be_a_batch(self.path):
            return self._batch_exchange()
        is_an_offer = self.headers.get("content-type") == "application/sdp"
        if routes.may_take_a_form(self.path) and (is_an_offer or self.is_a_form()):
            return self._form_exchange(is_an_offer)
        found = self._recognise()
        if found is None:
            return None
        route, message, settings = found
        client = outermost_client()
        if client and (failed := client.failed_attempt) and failed.given == message:
            client.failed_attempt = None
            note_request()
            return failed  # type: ignore[no-any-return]
        return Exchange.of(route, message=message, settings=settings)

    def _is_guarded_post(self) -> bool:
        return self.method == "POST" and bool(default.table.guards("before_llm"))

    @contained
    def _batch_exchange(self) -> Exchange | None:
        body = (self.batch_upload() if self._is_guarded_post() else None) or b""
        if _being_sent.get() == (self.path, body):
            return None
        return batches.exchange_for(self.method, Message(self.host, self.path, body))

    @contained
    def _form_exchange(self, is_an_offer: bool) -> Exchange | None:
        """The exchange for a form. A bare WebRTC offer counts as a form with that one field."""
        being_sent = _being_sent.get()
        if not self._is_guarded_post() or (being_sent and being_sent[0] == self.path):
            return None
        if (fields := [("sdp", None)] if is_an_offer else self.form_fields()) is None:
            unguarded("before_llm", "not_asked", _NOT_IN_MEMORY, self.host)
            return None
        return forms.exchange_for(self.host, self.path, fields)

    @contained
    def _recognise(self) -> tuple[routes.Route, Message, Any] | None:
        """The route, the message and the settings, if this is a request to a model."""
        body = self.body() if self.method == "POST" else None
        if _being_sent.get() == (self.path, body or b""):
            return None
        answer_id = routes.name_in(routes.FETCH, self.path) or ""
        if answer_id.startswith("resp_") or answer_id in pending_answers:
            is_a_fetch = self.method == "GET" or self.path.endswith("/cancel")
            return (routes.FETCH, Message(self.host, self.path, b""), {}) if is_a_fetch else None
        if not body:
            is_json = self.method == "POST" and "json" in self.headers.get("content-type", "")
            if body is None and is_json and default.table.guards("before_llm"):
                unguarded("before_llm", "not_asked", _NOT_IN_MEMORY, self.host)
            return None
        client = ClientCall.current()
        if client is not None and client.built is not None and client.built[0] is body:
            settings = client.built[1]
        else:
            body = gzip.decompress(body) if self.headers.get("content-encoding") == "gzip" else body
            settings = bodies.settings_in(body)
        route = routes.route_of(self.path, settings) if settings else None
        return route and (route, Message(self.host, self.path, body), settings)

    async def _send(self, exchange: Exchange, awaited: bool) -> Any:
        """Ask the hooks and send. A retry of a denied request is denied again, without being sent.

        A client that we have no integration for may catch a denial and retry. Most providers'
        clients are generated by Stainless, and number their attempts in a header.
        """
        attempt = self.headers.get("x-stainless-retry-count")
        if (denied := _last_denied.get()) is not None:
            if attempt not in (None, "0") and denied[0] == exchange.given:
                exchange.denied(HookDenied(denied[1]))
            _last_denied.set(None)
        before = copy_context()
        try:
            return await self._ask_and_send(exchange, awaited)
        except HookDenied as denial:
            if attempt is not None:
                _last_denied.set((exchange.given, denial.decision))
            raise
        except BaseException as error:
            if is_interrupt(error):  # Otherwise the same request might later pass as asked about.
                put_back(before)
            raise

    async def _ask_and_send(self, exchange: Exchange, awaited: bool) -> Any:
        is_a_fetch = exchange.route is routes.FETCH
        if not (is_a_fetch or exchange.was_asked):
            await exchange.ask(awaited)
        changed = None if exchange.sent is exchange.given else exchange.sent
        if changed is not None:
            self._fit_headers_to(changed, exchange)
        has_begun = exchange.is_open()
        try:
            with (
                holding(_being_sent, (exchange.sent.path, exchange.sent.body)),
                exchange.inside() if has_begun else nullcontext(),
            ):
                response = await self.transmit(changed) if awaited else self.transmit(changed)
        except BaseException as error:
            if has_begun:
                exchange.attempt_failed(error)
            raise
        if not 200 <= (status := self.status_of(response)) < 300:
            if has_begun:
                exchange.attempt_failed(HTTPError(status))
        elif exchange.route.has_answer:
            try:
                return await self.tap_response(response, exchange, awaited)
            except BaseException:  # Such as a denial. The program never gets the response to close.
                await self.close(response, awaited)
                raise
        return response

    def _fit_headers_to(self, message: Message, exchange: Exchange) -> None:
        for name in ("content-encoding", "transfer-encoding"):
            self.headers.pop(name, None)
        self.headers["Content-Length"] = str(len(message.body))
        url = self.origin + self.target_of(message)
        if not _sign_again(url, self.headers, message.body):
            exchange.refuse("the hooks have changed a request whose signature we can't renew")


def as_bytes(body: object) -> bytes | None:
    """A request's body, or None if it is not in memory."""
    if isinstance(body, io.BytesIO | io.StringIO):
        body = body.getvalue()
    if isinstance(body, bytes | bytearray | memoryview | None):
        return bytes(body or b"")
    return body.encode() if isinstance(body, str) else None


def fit_headers_to_decoded(headers: MutableMapping[str, str], body: bytes | None = None) -> None:
    """Make a response's headers fit what a guarded tap gives: a decoded body, maybe changed."""
    headers.pop("content-encoding", None)
    if headers.pop("content-length", None) is not None and body is not None:
        headers["content-length"] = str(len(body))


def note_signer(authorization: str, sign: Sign) -> None:
    """Remember who made a signature that covers the body, in case a hook changes that body."""
    _signers.append((authorization, sign))


def _sign_again(url: str, headers: MutableMapping[str, str], body: bytes) -> bool:
    """Renew the signature in `headers`, if they have one. False if we don't know who signed."""
    old = headers.get("authorization", "")
    if not old.startswith("AWS4-"):
        return True
    if (sign := dict(_signers.copy()).get(old)) is None:
        return False
    covered = old.partition("SignedHeaders=")[2].partition(",")[0].split(";")
    headers.update(sign(url, {name: headers[name] for name in covered if name in headers}, body))
    return True
