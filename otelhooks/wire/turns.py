"""The turns of a live session, and what the session remembers from one message to the next."""

from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import unguarded
from otelhooks.core.payloads import Unread
from otelhooks.core.registry import default
from otelhooks.core.values import MIB, differs
from otelhooks.kit.requests.senders import Sender
from otelhooks.kit.requests.wanted_calls import WantedCall
from otelhooks.wire import bodies
from otelhooks.wire.exchange import Message
from otelhooks.wire.formats.answer import Answer
from otelhooks.wire.formats.dialect import Dialect, SentMessage
from otelhooks.wire.formats.format import SETTINGS, Format
from otelhooks.wire.gate import Gate
from otelhooks.wire.partial_exchanges import AnswerOnly, PartialExchange, PromptOnly

_MAX_PROMPTS = 100
_MAX_PROMPT_BYTES = 16 * MIB
_MAX_CALLS = 1000
_NO_TRANSCRIPT = (
    "otelhooks: the model %s answered in sound, which no guard can read. "
    "Have the session transcribe its output"
)

_Prompt = tuple[Format, bytes]


class Turn(Gate):
    """The gate of one answer in a live session."""

    def __init__(self, lane: Hashable, exchange: PartialExchange) -> None:
        super().__init__(exchange)
        self.lane = lane

    def is_over(self) -> bool:
        return self._answer.is_over

    def is_changed(self) -> bool:
        return self._exchange.answer_is_changed

    def is_paused(self) -> bool:
        return self._answer.is_paused

    def format(self) -> Format:
        return self._exchange.format

    def call_ids(self) -> list[str | None]:
        return [call.id for call in self._answer.calls.values()]


class _TurnExchange(PartialExchange):
    """The exchange of a turn. Its answer may be spoken, and earlier messages offer its tools."""

    def must_wait(self, answer: Answer) -> bool:
        """Also decide now who asks about each call, since the judging task can't see our caller."""
        for call in answer.calls.values():
            self._asks_at_the_answer(call.name)
        return super().must_wait(answer)

    def _is_covered(self, tool_name: str) -> bool:
        is_left = self._asked_at_the_answer.get(tool_name) is False
        is_asked_later = is_left and bool(default.table.guards("before_tool", tool_name))
        return is_asked_later or super()._is_covered(tool_name)

    def _schemas(self) -> dict[str, Any]:
        earlier = self.arguments.get("tools", {}).items()
        found = [format.schemas(bodies.parsed(body)) for format, body in earlier]
        return {name: each[name] for each in (*found, super()._schemas()) for name in each}

    def _wanted_calls(self) -> list[WantedCall]:
        judged = self.arguments.get("judged", ())
        return [call for call in super()._wanted_calls() if call.id not in judged]

    def _change_text(self, number: int, payload: Any) -> None:
        answer = self._answer
        if answer.has_audio and self._has_text_guard():
            if not (spoken := answer.choices[number].text()):
                unguarded("after_llm", "not_asked", _NO_TRANSCRIPT, self._offered["model"])
            if answer.can_change_text and differs(payload.response, spoken):
                self.refuse("the hooks have changed an answer that is spoken")
        super()._change_text(number, payload)


class _UnrequestedTurn(_TurnExchange, AnswerOnly):
    """The exchange of a turn that the model begins by itself."""

    async def start(self, awaited: bool = True) -> None:
        """Also give observers the turn's prompts, so that they get one start for each end."""
        await super().start(awaited)
        await self._lifecycle.tell_observers(awaited)


class SessionHistory:
    """The settings, tools and prompts that a session has been sent."""

    def __init__(
        self, dialect: Dialect, model: str, provider: str, above: Sequence[Sender]
    ) -> None:
        self._dialect = dialect
        self._shared = {"source": "websocket", "above": above, "provider": provider}
        self._settings: dict[str, tuple[Any, Any]] = {"model": (model, model)}
        """Each setting as the program gave it, and as the guards left it."""
        self._tools: dict[Format, bytes] = {}
        """The last message of each kind that offered tools."""
        self._prompts: deque[_Prompt] = deque(maxlen=_MAX_PROMPTS)
        """The latest messages since the last answer began. The guards have seen each."""
        self._paused: dict[Hashable, Format] = {}
        self._judged_calls: deque[str | None] = deque(maxlen=_MAX_CALLS)
        """The calls that guards saw when an answer paused. Its last event lists them again."""
        self.warned_events: set[str] = set()
        """The events whose guards we have warned that they can't see this session's answers."""

    def exchange_for(
        self, sent: SentMessage, message: Message, settings: Mapping[str, Any]
    ) -> PartialExchange | None:
        """The exchange that asks the guards about a message that the program sends."""
        if sent.kind == "request":
            return _TurnExchange.within(sent.format, message, settings, **self._shared)
        return PromptOnly.within(
            sent.format, message, settings, known=self._known(), **self._shared
        )

    def add(self, sent: SentMessage, exchange: PartialExchange) -> None:
        """Remember a message that the guards have allowed."""
        body = exchange.sent.body
        if sent.kind in ("request", "settings"):
            self._settings = {name: exchange.field(name) for name in (*SETTINGS, "system_prompt")}
        if sent.kind != "media" and b'"tools"' in body:
            self._tools[sent.format] = body
        if sent.kind == "request":
            self._prompts.clear()
        else:
            self._prompts.append((sent.format, b"{}" if sent.kind == "media" else body))
            prompts = self._prompts  # Another thread may begin an answer, and take it.
            while len(prompts) > 1 and _size_of(prompts) > _MAX_PROMPT_BYTES:
                prompts.popleft()

    def begin_turn(self, lane: Hashable, message: Message) -> Turn | None:
        """Begin an answer that has no request of its own."""
        prompts, self._prompts = self._prompts, deque(maxlen=_MAX_PROMPTS)
        fields = {name: sent for name, (_, sent) in self._known().items()}
        fields["messages"] = Unread(partial(_all_messages, prompts))
        fields["prompt"] = Unread(partial(_last_prompt, prompts))
        more = {"tools": self._tools, "judged": self._judged_calls, **self._shared}
        known = {name: (value, value) for name, value in fields.items()}
        format = self._paused.pop(lane, self._dialect.answers)
        if (exchange := _UnrequestedTurn.within(format, message, {}, known=known, **more)) is None:
            return None
        run_now(exchange.start(awaited=False))
        return Turn(lane, exchange)

    def end_turn(self, turn: Turn, is_allowed: bool) -> None:
        """If the answer has only paused, remember what its next turn needs."""
        if turn.is_paused():
            self._paused[turn.lane] = turn.format()
            if is_allowed:
                self._judged_calls += turn.call_ids()

    def _known(self) -> dict[str, tuple[Any, Any]]:
        if self._settings["model"][0] or not (model := self._dialect.model):
            return self._settings
        return {**self._settings, "model": (model, model)}


def _size_of(prompts: deque[_Prompt]) -> int:
    return sum(len(body) for _, body in prompts.copy())


def _all_messages(prompts: deque[_Prompt]) -> list[Any]:
    return [each for format, body in list(prompts) for each in format.messages(bodies.parsed(body))]


def _last_prompt(prompts: deque[_Prompt]) -> str:
    texts = (format.prompt(bodies.parsed(body)) for format, body in reversed(list(prompts)))
    return next(filter(None, texts), "")
