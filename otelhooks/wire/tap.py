"""Reads the bytes of an HTTP answer as they go from the connection to the program."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from otelhooks.core.dispatch import run_now
from otelhooks.core.interrupts import let_through
from otelhooks.core.values import MIB
from otelhooks.kit.requests.senders import denial_in
from otelhooks.wire.exchange import Exchange
from otelhooks.wire.framing import END, Frame, Lines, decoder_for
from otelhooks.wire.gate import Gate

MAX_EVENT = 256 * MIB
"""The most bytes that we buffer of one event, or of an answer that is not streamed."""
_BATCH_SIZE = 65_536
_LINES_AT_EACH_END = 16


class ResponseTap(Gate):
    """A gate between an HTTP client and the connection from which it reads one answer.

    If it `holds_all`, the transport should read the whole answer at once, so that the request
    itself raises a denial.
    """

    def __init__(self, exchange: Exchange, headers: Mapping[str, str], is_decoded: bool) -> None:
        """`is_decoded` says that the client has undone the answer's `Content-Encoding` already."""
        self._framing = exchange.framing(headers.get("content-type", "").lower())
        self._unparsed = bytearray()
        """Bytes that have passed and are not parsed yet. A batch is cheaper than each token."""
        super().__init__(exchange, self._framing.is_stream)
        self._encoding = "" if is_decoded else headers.get("content-encoding", "").strip().lower()
        self._decode: Callable[[bytes], bytes] | None = None
        self._reads_in_batches = (
            not (self.is_guarded or self._encoding) and type(self._framing) is Lines
        )
        self._parses_only_ends = self._reads_in_batches and not self._is_content_used
        self._end_marker = self._answer.end_marker
        self._must_judge = False
        self._error: BaseException | None = None
        """What has ended a guarded answer. Each later read raises it again."""

    def close(self, error: BaseException | None = None) -> None:
        if not self._is_judged:
            self._parse(b"")
            if error is None and not self._framing.is_stream:
                self._parse(None)  # A reader that knows the length need not ask for the end.
        super().close(error)

    def read(self, read_more: Callable[[], bytes]) -> bytes:
        """The next bytes for the program. `read_more` reads the connection, and gives b"" last."""
        while not self._must_judge:
            try:
                data = read_more()
            except Exception as error:
                self._fail(error)
                raise
            if (ready := self._take(data)) is not None:
                return ready
        return run_now(self._release(awaited=False)) or self.read(read_more)

    def read_all(self, connection: Iterable[bytes]) -> Iterator[bytes]:
        """Iterate over what `read` would give, until the end."""
        chunks = filter(None, connection)
        if self._reads_in_batches:
            return self._pass_unguarded(chunks)
        return iter(partial(self.read, partial(next, chunks, b"")), b"")

    def _pass_unguarded(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """The fast path of `read_all`, for a stream in which nothing is held back or changed.

        It repeats the batching test of `_take` inline, so that most tokens cost no function call.
        """
        unparsed, end_marker = self._unparsed, self._end_marker
        try:
            for data in chunks:
                # `find` is quicker than `in`, which first fails to take `end_marker` as a number.
                if len(unparsed) < _BATCH_SIZE and bytes(data).find(end_marker) < 0:
                    unparsed += data
                else:
                    self.read(partial(bytes, data))
                yield data
        except Exception as error:
            self._fail(error)
            raise
        self.read(lambda: b"")

    async def aread(self, read_more: Callable[[], Any]) -> bytes:
        """`read`, for an async client."""
        while not self._must_judge:
            try:
                data = await read_more()
            except Exception as error:
                self._fail(error)
                raise
            if (ready := self._take(data)) is not None:
                return ready
        return await self._release(awaited=True) or await self.aread(read_more)

    async def pass_whole(self, body: bytes, awaited: bool) -> bytes:
        """Run the hooks on an answer that the client has read already, and return its new body."""
        self._answer.can_change_text = self._is_holding = self.is_guarded
        ready = self._take(body) if body else None
        if not self._must_judge:
            self._take(b"")
        return (ready or b"") + await self._release(awaited)

    def _fail(self, error: Exception) -> None:
        self.close(error)
        if self.is_guarded:  # Whatever comes after a gap would be unguarded.
            self._error, self._must_judge = error, True

    def _take(self, data: bytes) -> bytes | None:
        """Take bytes from the connection. Returns what may pass now, or None if nothing yet."""
        if self._is_judged:
            return self._decoded(data) if self.is_guarded and data else data
        if self._parses_only_ends and len(self._unparsed) >= _BATCH_SIZE:
            # Keep only the ends. If they are small enough, parsing them can wait too.
            ends = _ends_of(bytes(self._unparsed))
            self._unparsed[:] = ends if len(ends) < _BATCH_SIZE // 2 else self._unparsed
        if (
            self._reads_in_batches
            and data
            and len(self._unparsed) < _BATCH_SIZE
            and self._end_marker not in data
        ):
            self._unparsed += data
            return data
        ready = self._parse(data) + ([] if data else self._parse(None))
        self._must_judge = not data or self._answer.is_over or self._read_error is not None
        if self.is_guarded:
            return b"".join(ready) or None
        if self._must_judge:  # A reader may stop at the last event, so run the hooks before it.
            self._held = [(data, None)]
            return None
        return data

    def _parse(self, data: bytes | None) -> list[bytes]:
        """Parse these bytes, or with None the answer's end. Returns the pieces that may pass."""
        frames: list[Frame] = []
        try:
            if data is None:
                frames = self._framing.finish()
            elif data := bytes(self._unparsed) + data:
                self._unparsed.clear()
                data = _ends_of(data) if self._parses_only_ends else data
                frames = self._framing.feed(self._decoded(data) or b"")
                if self._framing.waiting() > MAX_EVENT:
                    frames.append((self._skip_oversized_event(), None))
        except Exception as error:
            let_through(error)
            self._note_read_error(error)
        return [piece for piece, event in frames if self.passes(piece, event, len(piece))]

    def _skip_oversized_event(self) -> bytes:
        """Stop buffering an event, and return its start. The rest won't parse, and is skipped."""
        self._cut()
        if self.is_guarded and self._exchange.is_enforced():
            self._note_read_error(OverflowError(f"one event is over {MAX_EVENT // MIB} MiB"))
        return self._framing.take_rest()

    def _decoded(self, data: bytes) -> bytes | None:
        if not self._encoding:
            return data
        self._decode = self._decode or decoder_for(self._encoding)
        return self._decode(data) or None

    async def _release(self, awaited: bool) -> bytes:
        """Run the hooks on the answer, and return what was held back."""
        if self._error is not None:
            raise self._error
        try:
            held = await self.judge(awaited)
        except BaseException as error:
            self._error = denial_in(error)
            raise
        self._must_judge = False
        if self._exchange.answer_is_changed:
            held = [self._rewritten(*frame) for frame in held]
        rest = self._framing.take_rest() if self.is_guarded else b""
        return b"".join(data for data, _ in held) + rest

    def _rewritten(self, data: bytes, event: Any) -> Frame:
        if event is None or event is END:
            return data, None
        return self._framing.rewritten(data, event), None


def _ends_of(batch: bytes) -> bytes:
    """The first and last lines, which hold a stream's model, token counts and ending."""
    lines = batch.splitlines(keepends=True)
    del lines[_LINES_AT_EACH_END:-_LINES_AT_EACH_END]
    return b"".join(lines)
