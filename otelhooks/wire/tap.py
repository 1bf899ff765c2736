"""The bytes of an answer over HTTP, on their way to the program."""

from collections.abc import Callable, Mapping
from typing import Any

from otelhooks.core.dispatch import run_now
from otelhooks.kit.senders import denial_in
from otelhooks.wire.exchange import Exchange
from otelhooks.wire.framing import END, Frame, decoder_for
from otelhooks.wire.gate import Gate


class Tap(Gate):
    """Stands between a client and the connection from which it reads one answer.

    If it `holds_all`, read the whole answer at once, so that the request itself raises a denial.
    """

    def __init__(self, exchange: Exchange, headers: Mapping[str, str], is_decoded: bool) -> None:
        """`is_decoded` says that the client has undone the answer's `Content-Encoding` already."""
        self._framing = exchange.framing(headers.get("content-type", "").lower())
        super().__init__(exchange, self._framing.is_stream)
        self._encoding = "" if is_decoded else headers.get("content-encoding", "").strip().lower()
        self._decode: Callable[[bytes], bytes] | None = None
        self._is_due = False
        self._error: BaseException | None = None
        """What has ended a guarded answer. Each later read raises it again."""

    def close(self, error: BaseException | None = None) -> None:
        if error is None and not (self._is_judged or self._framing.is_stream):
            self._take(b"")  # A reader that knows the length need not ask for the end.
        super().close(error)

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
        frames: list[Frame] = []
        try:
            frames = (
                self._framing.feed(self._decoded(data) or b"") if data else self._framing.finish()
            )
        except Exception as error:
            self._unreadable(error)
        ready = [piece for piece, event in frames if self.passes(piece, event)]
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

    async def _release(self, awaited: bool) -> bytes:
        """Put the answer to the hooks, and return what was held back."""
        if self._error is not None:
            raise self._error
        try:
            held = await self.judge(awaited)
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
