"""The way of an HTTP request through the hooks. Each HTTP client has a `Transport` for it."""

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
from otelhooks.kit.senders import ClientCall, note_request
from otelhooks.wire import batches, bodies, forms, routes
from otelhooks.wire.exchange import Exchange, Message, pending

_leaving: ContextVar[tuple[str, bytes] | None] = ContextVar("otelhooks.leaving", default=None)
"""The request that is being sent. One HTTP client may hand it on to another."""
_denied: ContextVar[tuple[Message, Decision] | None] = ContextVar("otelhooks.denied", default=None)
"""The last request of this thread or task, if it was denied."""

_NOT_IN_MEMORY = "otelhooks: a request to %s streams its body, so no guard could be asked about it"
Sign = Callable[[str, dict[str, str], bytes], dict[str, str]]
"""Takes a URL, headers and a body, and returns the headers with a new signature."""

_MAX_SIGNERS = 256
_signers: deque[tuple[str, Sign]] = deque(maxlen=_MAX_SIGNERS)
"""Not in a context variable, since an async client signs in another thread."""


class HTTPError(Exception):
    """Stands for an answer with an error status, where the client raises nothing that we see."""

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
    """They ignore case. If we change them, `transmit` is given a body too."""

    def body(self) -> bytes | None:
        """The request's body, or None if that is no JSON document in memory."""
        raise NotImplementedError

    def form(self) -> bytes | None:
        """The request's body, if it may be a form that uploads a batch."""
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
        raise NotImplementedError

    async def follow(self, response: Any, exchange: Exchange, awaited: bool) -> Any:
        """The response for the program, with a `Tap` in the way of its body."""
        raise NotImplementedError

    def send(self) -> Any:
        exchange = self._exchange()
        return self.transmit(None) if exchange is None else run_now(self._send(exchange, False))

    async def asend(self) -> Any:
        exchange = self._exchange()
        return await (self.transmit(None) if exchange is None else self._send(exchange, True))

    def _exchange(self) -> Exchange | None:
        if routes.may_be_of_a_batch(self.path):
            return self._of_a_batch()
        is_an_offer = self.headers.get("content-type") == "application/sdp"
        if routes.may_take_a_form(self.path) and (is_an_offer or self.is_a_form()):
            return self._of_a_form(is_an_offer)
        found = self._read()
        if found is None:
            return None
        route, message, settings = found
        client = ClientCall._outermost()
        if client and (failed := client._failed_attempt) and failed.given == message:
            client._failed_attempt = None
            note_request()
            return failed  # type: ignore[no-any-return]
        return Exchange.of(route, message=message, settings=settings)

    @contained
    def _of_a_batch(self) -> Exchange | None:
        is_asked_about = self.method == "POST" and default.table.guards("before_llm")
        body = (self.form() if is_asked_about else None) or b""
        if _leaving.get() == (self.path, body):
            return None
        return batches.exchange_for(self.method, Message(self.host, self.path, body))

    @contained
    def _of_a_form(self, is_an_offer: bool) -> Exchange | None:
        """A bare offer of a WebRTC call is taken for a form that has only the offer."""
        leaving = _leaving.get()
        is_asked_about = self.method == "POST" and default.table.guards("before_llm")
        if not is_asked_about or (leaving and leaving[0] == self.path):
            return None
        if (fields := [("sdp", None)] if is_an_offer else self.form_fields()) is None:
            unguarded("before_llm", "not_asked", _NOT_IN_MEMORY, self.host)
            return None
        return forms.exchange_for(self.host, self.path, fields)

    @contained
    def _read(self) -> tuple[routes.Route, Message, Any] | None:
        body = self.body() if self.method == "POST" else None
        if _leaving.get() == (self.path, body or b""):
            return None
        answer_id = routes.name_in(routes.FETCH, self.path) or ""
        if answer_id.startswith("resp_") or answer_id in pending:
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
        """A client that we don't know may catch a denial, and send the request again.

        Those that Stainless generates, as most providers' are, number their attempts.
        """
        attempt = self.headers.get("x-stainless-retry-count")
        if (denied := _denied.get()) is not None:
            if attempt not in (None, "0") and denied[0] == exchange.given:
                exchange.denied(HookDenied(denied[1]))
            _denied.set(None)
        before = copy_context()
        try:
            return await self._ask_and_send(exchange, awaited)
        except HookDenied as denial:
            if attempt is not None:
                _denied.set((exchange.given, denial.decision))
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
                holding(_leaving, (exchange.sent.path, exchange.sent.body)),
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
            return await self.follow(response, exchange, awaited)
        return response

    def _fit_headers_to(self, message: Message, exchange: Exchange) -> None:
        for name in ("content-encoding", "transfer-encoding"):
            self.headers.pop(name, None)
        self.headers["Content-Length"] = str(len(message.body))
        url = self.origin + message.path + (self.query and f"?{self.query}")
        if not _sign_again(url, self.headers, message.body):
            exchange.refuse("the hooks have changed a request whose signature we can't renew")


def as_bytes(body: object) -> bytes | None:
    """A request's body, or None if it is not in memory."""
    if isinstance(body, io.BytesIO | io.StringIO):
        body = body.getvalue()
    if isinstance(body, bytes | bytearray | memoryview | None):
        return bytes(body or b"")
    return body.encode() if isinstance(body, str) else None


def as_decoded(headers: MutableMapping[str, str], body: bytes | None = None) -> None:
    """Make an answer's headers fit what a guarded `Tap` gives: decoded, and maybe changed."""
    headers.pop("content-encoding", None)
    if headers.pop("content-length", None) is not None and body is not None:
        headers["content-length"] = str(len(body))


def note_signer(authorization: str, sign: Sign) -> None:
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
