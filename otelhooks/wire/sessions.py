"""Sends and receives a WebSocket's messages through the hooks, for any client library."""

import asyncio
import json
from collections import deque
from collections.abc import Callable, Hashable, Mapping
from contextlib import nullcontext
from typing import Any
from urllib.parse import parse_qs
from weakref import WeakValueDictionary

from otelhooks.core.dispatch import run_now
from otelhooks.core.emission import current_emission
from otelhooks.core.faults import contained, unguarded
from otelhooks.core.interrupts import let_through, suppress
from otelhooks.core.registry import default
from otelhooks.core.results import HookDenied
from otelhooks.kit.requests.senders import LiveSession, denial_in, raised_as, senders
from otelhooks.wire import bodies, routes
from otelhooks.wire.exchange import Message
from otelhooks.wire.formats.answer import Json
from otelhooks.wire.formats.dialect import UNKNOWN, Dialect, ReceivedEvent, SentMessage
from otelhooks.wire.partial_exchanges import PartialExchange
from otelhooks.wire.turns import SessionHistory, Turn

Data = str | bytes

_UNREAD = "otelhooks: we can't read the answers of the live session at %s, so no guard sees them"
_UNSEEN = "otelhooks: no guard sees the live session that this program holds through %s"


def warn_of_unseen(client: str) -> None:
    """Warn, if there is a guard, that the program uses a client whose messages we can't read."""
    for event in ("before_llm", "after_llm", "before_tool"):
        if default.table.guards(event):
            unguarded(event, "not_asked", _UNSEEN, client)
            return


class SocketSession:
    """One WebSocket. Once it `is_ignored` it doesn't go to a model, and callers bypass it."""

    dialect: Dialect | None = None
    is_ignored = False

    def __init__(self, host: str, target: str) -> None:
        """`target` is the path and the query."""
        self._host = host
        self._path, _, self._query = target.partition("?")
        self._has_received = False
        self._turns: list[Turn] = []
        """The answers that are awaited or under way. Another thread may add to it."""
        self._ready: deque[Data | BaseException] = deque()
        """The messages and denials that the program is to receive next."""
        self._judging: asyncio.Task[None] | None = None
        self._send_locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
        self._media: dict[SentMessage, tuple[object, HookDenied | None]] = {}
        """For each kind of media, the guards that were asked in this turn, and their denial."""

    def may_go_to_a_model(self) -> bool:
        return self.dialect is not None or bool(routes.socket_may_go_to_a_model(self._path))

    def close(self, error: BaseException | None = None) -> None:
        """End the answers that are open. The messages that they held back are dropped."""
        turns, self._turns = self._turns, []
        for turn in turns:
            contained(turn.close)(error)

    @contained
    def _recognise(self, data: Data) -> None:
        """Find the connection's protocol from a message, or that it doesn't go to a model."""
        self.dialect = dialect = routes.dialect_of(self._path, _as_bytes(data))
        self.is_ignored = not self.may_go_to_a_model()
        if dialect is not None:
            query = parse_qs(self._query)
            model = (query.get("model") or query.get("deployment") or [""])[0]
            provider = routes.provider_at(self._host) or dialect.provider
            openers = [each for each in senders() if isinstance(each, LiveSession)]
            self._history = SessionHistory(dialect, model, provider, openers)

    def only_warn(self, data: Data, client: str) -> None:
        """Warn if the connection goes to a model. For a client whose messages we don't read."""
        self._recognise(data)
        if self.dialect is not None:
            self.is_ignored = True
            warn_of_unseen(client)

    # What the program sends.

    async def send(self, data: Data, transmit: Callable[[Any], Any], awaited: bool) -> Any:
        """Call `transmit` with `data` itself, or with what the guards have made of it."""
        if self.dialect is None:
            self._recognise(data)
        turn = None
        if self.dialect is not None:
            body = _as_bytes(data)
            message, sent = self._read(self.dialect, body)
            lane = message.get("stream_id")
            # While a hook waits, later messages from other tasks must not overtake this one.
            waits = awaited and current_emission.get() is None
            async with self._lock_of(lane) if waits else nullcontext():
                exchange = sent and await self._ask(sent, body, message, awaited)
            if exchange and exchange.sent is not exchange.given:
                data = _same_type_as(data, exchange.sent.body)
            if exchange and exchange.is_open():
                self._turns.append(turn := Turn(lane, exchange))
        try:
            return await transmit(data) if awaited else transmit(data)
        except Exception as error:
            if turn is not None:
                self._forget(turn)
                turn.close(error)
            raise

    def _lock_of(self, lane: object) -> asyncio.Lock:
        return self._send_locks.setdefault(str(lane), asyncio.Lock())

    def _read(self, dialect: Dialect, body: bytes) -> tuple[Mapping[str, Any], SentMessage | None]:
        try:
            message = dialect.read(body)
        except (ValueError, RecursionError) as error:
            let_through(error)
            return {}, UNKNOWN
        return message, dialect.sent(message)

    async def _ask(
        self, sent: SentMessage, body: bytes, message: Mapping[str, Any], awaited: bool
    ) -> PartialExchange | None:
        """Ask the guards about a message, and raise their denial.

        Of the chunks of sound or video, only the first in each turn is asked about.
        """
        guards = default.table.guards("before_llm")
        asked, denial = self._media.get(sent, (None, None))
        if asked == guards:
            if denial is not None:
                raise raised_as(denial.with_traceback(None))
            return None
        given = Message(self._host, "", body)
        exchange = self._history.exchange_for(sent, given, message)
        try:
            if exchange is not None:
                await exchange.ask(awaited)
                self._history.add(sent, exchange)
        except BaseException as error:
            if sent.kind == "media" and isinstance(cause := denial_in(error), HookDenied):
                self._media[sent] = guards, cause
            raise
        if sent.kind == "media":
            self._media[sent] = guards, None
        return exchange

    # What the model sends.

    async def receive(self, receive_more: Callable[[], Any], awaited: bool) -> Any:
        """The next message for the program. `receive_more` reads one from the connection.

        All state is kept in the session, so this can be cancelled or time out at any point.
        """
        while not self._ready:
            if self._judging is not None and not self._judging.done():
                await asyncio.shield(self._judging)
            else:
                self._take(await receive_more() if awaited else receive_more(), awaited)
        if isinstance(ready := self._ready.popleft(), BaseException):
            raise ready
        return ready

    def _take(self, data: Data, awaited: bool) -> None:
        if self.dialect is None and not self._has_received:
            self._has_received = True
            self._recognise(data)
        found = self.dialect and self._assign_to_turn(self.dialect, data)
        if not found:
            self._ready.append(data)
            return
        turn, message, event = found
        if turn.passes((data, message), event, len(data)):
            self._ready.append(data)
        if not turn.is_over():
            return
        self._forget(turn)
        self._media.clear()
        if awaited and turn.is_guarded:
            # In a task of its own, so that a cancelled reader doesn't cancel a guard.
            self._judging = asyncio.create_task(self._judge(turn, awaited=True))
            self._judging.add_done_callback(
                lambda _: turn.close()
            )  # It may be cancelled unstarted.
        else:
            run_now(self._judge(turn, awaited=False))

    @contained
    def _assign_to_turn(self, dialect: Dialect, data: Data) -> tuple[Turn, Json, Json] | None:
        """The answer that a message belongs to, the parsed message, and the event in it."""
        if (message := bodies.parsed_or_none(_as_bytes(data))) is None:
            return None
        if (received := dialect.received(message)) is None:
            for event in ("after_llm", "before_tool"):
                if default.table.guards(event) and dialect.is_unread(message):
                    self._warn_once_of_unread(event)
            return None
        turn = self._turn_for(received)
        return None if turn is None else (turn, message, received.event)

    def _turn_for(self, received: ReceivedEvent) -> Turn | None:
        turn = next((each for each in self._turns[:] if each.lane == received.lane), None)
        if turn is None and received.may_begin:
            turn = self._history.begin_turn(received.lane, Message(self._host, "", b"{}"))
            self._turns += [turn] if turn else []
        return turn

    def _warn_once_of_unread(self, event: str) -> None:
        if event not in self._history.warned_events:
            self._history.warned_events.add(event)
            unguarded(event, "not_asked", _UNREAD, self._host)

    async def _judge(self, turn: Turn, awaited: bool) -> None:
        is_allowed = False
        try:
            for (data, message), _ in await turn.judge(awaited):
                changed = turn.is_changed() and _same_type_as(data, json.dumps(message).encode())
                self._ready.append(changed or data)
            is_allowed = True
        except BaseException as error:
            if not isinstance(denial := denial_in(error), Exception):
                raise
            self._ready.append(denial)
        finally:
            self._history.end_turn(turn, is_allowed)

    def _forget(self, turn: Turn) -> None:
        with suppress(ValueError):  # Another thread has closed the connection.
            self._turns.remove(turn)


def _as_bytes(data: Data) -> bytes:
    return data.encode(errors="surrogatepass") if isinstance(data, str) else bytes(data)


def _same_type_as(old: Data, new: bytes) -> Data:
    return new.decode() if isinstance(old, str) else new
