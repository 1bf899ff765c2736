"""The bytes of an answer over HTTP, on their way to the program."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from otelhooks.core.dispatch import run_now
from otelhooks.core.interrupts import let_through
from otelhooks.core.weights import MIB
from otelhooks.kit.senders import denial_in
from otelhooks.wire.exchange import Exchange
from otelhooks.wire.framing import END, Frame, Lines, decoder_for
from otelhooks.wire.gate import Gate

MAX_EVENT = 256 * MIB
"""The most that we gather of one event, or of an answer that is not streamed."""
_BATCH = 65_536
_LINES_AT_EACH_END = 16


class Tap(Gate):
    """Stands between a client and the connection from which it reads one answer.

    If it `holds_all`, read the whole answer at once, so that the request itself raises a denial.
    """

    def __init__(self, exchange: Exchange, headers: Mapping[str, str], is_decoded: bool) -> None:
        """`is_decoded` says that the client has undone the answer's `Content-Encoding` already."""
        self._framing = exchange.framing(headers.get("content-type", "").lower())
        self._unread = bytearray()
        """What has passed, and is to be read in a batch. That is cheaper than token by token."""
        super().__init__(exchange, self._framing.is_stream)
        self._encoding = "" if is_decoded else headers.get("content-encoding", "").strip().lower()
        self._decode: Callable[[bytes], bytes] | None = None
        self._can_wait = not (self.is_guarded or self._encoding) and type(self._framing) is Lines
        self._skips_text = self._can_wait and not self._is_heard
        self._ending = self._answer.ending
        self._is_due = False
        self._error: BaseException | None = None
        """What has ended a guarded answer. Each later read raises it again."""

    def close(self, error: BaseException | None = None) -> None:
        if not self._is_judged:
            self._note(b"")
            if error is None and not self._framing.is_stream:
                self._note(None)  # A reader that knows the length need not ask for the end.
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

    def read_all(self, connection: Iterable[bytes]) -> Iterator[bytes]:
        """What `read` would give, until the end."""
        chunks = filter(None, connection)
        if self._can_wait:
            return self._let_by(chunks)
        return iter(partial(self.read, partial(next, chunks, b"")), b"")

    def _let_by(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Nothing is held back or changed, so most tokens need no call of `read`."""
        unread, ending = self._unread, self._ending
        try:
            for data in chunks:
                # `find` is quicker than `in`, which first fails to take `ending` as a number.
                if len(unread) < _BATCH and bytes(data).find(ending) < 0:
                    unread += data
                else:
                    self.read(partial(bytes, data))
                yield data
        except Exception as error:
            self._fail(error)
            raise
        self.read(lambda: b"")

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
        if self._skips_text and len(self._unread) >= _BATCH:
            # If that frees enough room, reading the ends can wait as well.
            ends = _ends_of(bytes(self._unread))
            self._unread[:] = ends if len(ends) < _BATCH // 2 else self._unread
        if self._can_wait and data and len(self._unread) < _BATCH and self._ending not in data:
            self._unread += data
            return data
        ready = self._note(data) + ([] if data else self._note(None))
        self._is_due = not data or self._answer.is_over or self._fault is not None
        if self.is_guarded:
            return b"".join(ready) or None
        if self._is_due:  # A reader may stop at the last event, so the hooks hear of it first.
            self._held = [(data, None)]
            return None
        return data

    def _note(self, data: bytes | None) -> list[bytes]:
        """Read these bytes, or with None the end. Returns the pieces that may pass."""
        frames: list[Frame] = []
        try:
            if data is None:
                frames = self._framing.finish()
            elif data := bytes(self._unread) + data:
                self._unread.clear()
                data = _ends_of(data) if self._skips_text else data
                frames = self._framing.feed(self._decoded(data) or b"")
                if self._framing.waiting() > MAX_EVENT:
                    frames.append((self._give_up_on_the_event(), None))
        except Exception as error:
            let_through(error)
            self._unreadable(error)
        return [piece for piece, event in frames if self.passes(piece, event, len(piece))]

    def _give_up_on_the_event(self) -> bytes:
        """Returns its start. The rest can't be parsed without that, and so is passed over."""
        self._cut()
        if self.is_guarded and self._exchange.is_enforced():
            self._unreadable(OverflowError(f"one event is over {MAX_EVENT // MIB} MiB"))
        return self._framing.take_rest()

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


def _ends_of(batch: bytes) -> bytes:
    """The model, the token counts and the ending are in a stream's first and last events."""
    lines = batch.splitlines(keepends=True)
    del lines[_LINES_AT_EACH_END:-_LINES_AT_EACH_END]
    return b"".join(lines)
