"""Decides which events of an answer may reach the program, over HTTP or a WebSocket.

With no guard, all pass at once. With one, we hold back whatever the program could act on, such as a
stream's last events, until the guard has answered.
"""

from sys import is_finalizing
from typing import Any

from otelhooks.core.faults import internal_error
from otelhooks.core.interrupts import cancel_finalizer, let_through
from otelhooks.core.values import MIB
from otelhooks.wire.exchange import Exchange
from otelhooks.wire.formats.answer import Answer
from otelhooks.wire.framing import END

MAX_STREAM = 64 * MIB
"""We keep the content of this many bytes of a stream, which is about 250,000 tokens."""
MAX_UNUSED_STREAM = MIB // 4
"""The same limit, if no subscriber and no backend gets the content."""


class Gate:
    """Collects the events of one answer, and holds back those that a guard must see first."""

    def __init__(self, exchange: Exchange, is_stream: bool = True) -> None:
        self._exchange = exchange
        self._answer: Answer = exchange.format.answer()
        self.is_guarded = exchange.is_guarded()
        """If so, the program gets the events decoded, and they may be changed."""
        self.holds_all = self.is_guarded and (not is_stream or exchange.holds_stream())
        """If so, the program gets nothing before the guards have seen the whole answer."""
        self._answer.can_change_text = self._is_holding = self.holds_all
        self._held: list[tuple[Any, Any]] = []
        """The pieces that are held back, each with the event in it or None."""
        self._is_content_used = self.is_guarded or exchange.is_content_used()
        self._bytes_left = MAX_STREAM if self._is_content_used else MAX_UNUSED_STREAM
        self._bytes_left_to_hold = MAX_STREAM
        self._read_error: Exception | None = None
        """Why we could not read a part of a guarded answer, which must then not pass."""
        self._is_judged = False

    def __del__(self) -> None:
        if hasattr(self, "_is_judged") and not is_finalizing():  # `__init__` may be cut short.
            self.close()

    def close(self, error: BaseException | None = None) -> None:
        """End the operation early: the program has stopped reading, or the connection failed."""
        if not self._is_judged:
            self._is_judged, self._held = True, []
            cancel_finalizer(self)
            self._exchange.end_early(self._answer, GeneratorExit() if error is None else error)

    def passes(self, piece: Any, event: Any, size: int) -> bool:
        """Add an event to the answer. Returns whether the `piece` that it came in may pass now.

        If not, the piece is held back. `size` is its length in bytes.
        """
        if event is not None:
            if self._bytes_left < 0 and not self._answer.is_cut:
                self._cut()
            self._bytes_left -= size
            self._add(event)
        if not self.is_guarded:
            return True
        if self._answer.is_cut and self._read_error is None:
            self._refuse_if_guards_would_miss_a_part()
        self._is_holding = self._is_holding or self._exchange.must_wait(self._answer)
        if self._is_holding and self._read_error is None:
            self._held.append((piece, event))
            self._bytes_left_to_hold -= size
        return not self._is_holding

    def _cut(self) -> None:
        """Stop keeping the answer's content, which has become too long."""
        self._answer.is_cut = True
        if self._is_content_used:
            self._exchange.set(truncated=True)

    def _refuse_if_guards_would_miss_a_part(self) -> None:
        is_too_much = self._bytes_left_to_hold < 0 and self._exchange.is_enforced()
        if is_too_much or self._exchange.guards_need_the_cut_part(self._answer):
            self._note_read_error(OverflowError(f"the stream is over {MAX_STREAM // MIB} MiB"))

    async def judge(self, awaited: bool) -> list[tuple[Any, Any]]:
        """Run the hooks on the answer. Returns what was held back, or raises their denial."""
        held, self._held = self._held, []
        self._is_judged = True
        cancel_finalizer(self)
        if self._read_error is not None:
            self._exchange.refuse("the guards can't be shown this answer", self._read_error)
        await self._exchange.judge(self._answer, awaited)
        return held

    def _add(self, event: Any) -> None:
        try:
            if event is END:
                self._answer.is_over = True
            else:
                for each in event if isinstance(event, list) else [event]:
                    self._answer.add(each)
        except Exception as error:
            let_through(error)
            self._note_read_error(error)

    def _note_read_error(self, error: Exception) -> None:
        if self.is_guarded and self._exchange.is_enforced():
            self._read_error, self._is_holding, self._held = error, True, []
        else:
            internal_error("the reader of a model's answer", error)
