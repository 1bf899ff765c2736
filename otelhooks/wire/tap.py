"""An answer's bytes on their way to the program.

With no guard we only watch them pass. With one, we hold back whatever the program could act on,
such as a stream's last events, until the guard has answered.
"""

from collections.abc import Callable, Mapping
from sys import is_finalizing
from typing import Any

from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import internal_error
from otelhooks.kit.senders import denial_in
from otelhooks.wire.exchange import Exchange
from otelhooks.wire.framing import END, Frame, decoder_for, framing_for


class Tap:
    """Stands between a client and the connection from which it reads one answer."""

    def __init__(self, exchange: Exchange, headers: Mapping[str, str], is_decoded: bool) -> None:
        """`is_decoded` says that the client has undone the answer's `Content-Encoding` already."""
        self._exchange, self._answer = exchange, exchange.format.answer()
        is_asked_to_stream = bool(exchange.settings.get("stream"))
        self._framing = framing_for(headers.get("content-type", "").lower(), is_asked_to_stream)
        self._encoding = "" if is_decoded else headers.get("content-encoding", "").strip().lower()
        self._decode: Callable[[bytes], bytes] | None = None
        self.is_guarded = exchange.is_guarded()
        """If so, the program gets the bytes decoded, and they may be changed."""
        self.holds_all = self.is_guarded and (
            not self._framing.is_stream or exchange._holds_stream()
        )
        """If so, read the answer with `read_all`, so that the request itself raises a denial."""
        self._answer.can_change_text = self._is_holding = self.holds_all
        self._held: list[Frame] = []
        self._is_due = self._is_judged = False
        self._fault: Exception | None = None
        """Why we could not read a part of a guarded answer, which must then not pass."""
        self._error: BaseException | None = None
        """What has ended a guarded answer. Each later read raises it again."""

    def __del__(self) -> None:
        if not is_finalizing():
            self.close()

    def close(self, error: BaseException | None = None) -> None:
        if not self._is_judged:
            if error is None and not self._framing.is_stream:
                self._take(b"")  # A reader that knows the length need not ask for the end.
            self._is_judged, self._held = True, []
            self._exchange.leave(self._answer, GeneratorExit() if error is None else error)

    def read(self, more: Callable[[], bytes]) -> bytes:
        """The next bytes for the program. `more` gives the connection's, and b"" at the end."""
        while not self._is_due:
            try:
                data = more()
            except Exception as error:
                self._fail(error)
                raise
            if (ready := self._take(data)) is not None:
                return ready
        return run_now(self._release(awaited=False)) or self.read(more)

    async def aread(self, more: Callable[[], Any]) -> bytes:
        while not self._is_due:
            try:
                data = await more()
            except Exception as error:
                self._fail(error)
                raise
            if (ready := self._take(data)) is not None:
                return ready
        return await self._release(awaited=True) or await self.aread(more)

    async def read_all(self, more: Callable[[], Any], awaited: bool) -> bytes:
        parts = []
        while part := (await self.aread(more) if awaited else self.read(more)):
            parts.append(part)
        return b"".join(parts)

    async def pass_whole(self, body: bytes, awaited: bool) -> bytes:
        """For an answer that the client has read already."""
        self._answer.can_change_text = self._is_holding = self.is_guarded
        ready = self._take(body) if body else None
        if not self._is_due:
            self._take(b"")
        return (ready or b"") + await self._release(awaited)

    def _fail(self, error: Exception) -> None:
        self.close(error)
        if self.is_guarded:  # Whatever comes after a gap would be unguarded.
            self._error, self._is_due = error, True

    def _take(self, data: bytes) -> bytes | None:
        """Note the connection's bytes. Returns what may pass now, or None if nothing yet."""
        if self._is_judged:
            return self._decoded(data) if self.is_guarded and data else data
        ready = []
        try:
            frames = (
                self._framing.feed(self._decoded(data) or b"") if data else self._framing.finish()
            )
        except Exception as error:
            frames = self._unreadable(error)
        for frame in frames:
            if frame[1] is not None:
                self._add(frame[1])
            if self.is_guarded:
                self._is_holding = self._is_holding or self._exchange.must_wait(self._answer)
                self._held.append(frame) if self._is_holding else ready.append(frame[0])
        self._is_due = not data or self._answer.is_over
        if self.is_guarded:
            return b"".join(ready) or None
        if self._is_due:  # A reader may stop at the last event, so the hooks hear of it first.
            self._held = [(data, None)]
            return None
        return data

    def _decoded(self, data: bytes) -> bytes | None:
        if not self._encoding:
            return data
        self._decode = self._decode or decoder_for(self._encoding)
        return self._decode(data) or None

    def _add(self, event: Any) -> None:
        try:
            if event is END:
                self._answer.is_over = True
            else:
                for each in event if isinstance(event, list) else [event]:
                    self._answer.add(each)
        except Exception as error:
            self._unreadable(error)

    def _unreadable(self, error: Exception) -> list[Frame]:
        if self.is_guarded:
            self._fault, self._is_holding = error, True
        else:
            internal_error("the reader of a model's answer", error)
        return []

    async def _release(self, awaited: bool) -> bytes:
        """Put the answer to the hooks, and return what was held back."""
        if self._error is not None:
            raise self._error
        held, self._held = self._held, []
        self._is_judged = True
        try:
            if self._fault is not None:
                self._exchange.refuse("the guards can't be shown this answer", self._fault)
            await self._exchange.judge(self._answer, awaited)
        except BaseException as error:
            self._error = denial_in(error)
            raise
        self._is_due = False
        if self._exchange.answer_is_changed:
            held = [self._rewritten(*frame) for frame in held]
        return b"".join(data for data, _ in held) + (
            self._framing.take_rest() if self.is_guarded else b""
        )

    def _rewritten(self, data: bytes, event: Any) -> Frame:
        return (
            data if event is None or event is END else self._framing.rewritten(data, event)
        ), None
