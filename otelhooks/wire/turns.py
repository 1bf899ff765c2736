"""What a live session remembers from one message to the next, and each of its answers."""

from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import unguarded
from otelhooks.core.payloads import Unread
from otelhooks.core.registry import default
from otelhooks.core.values import MIB, differs
from otelhooks.kit.senders import Sender
from otelhooks.kit.wanted_calls import WantedCall
from otelhooks.wire import bodies
from otelhooks.wire.exchange import Message
from otelhooks.wire.formats.answer import Answer
from otelhooks.wire.formats.dialect import Dialect, SentMessage
from otelhooks.wire.formats.format import SETTINGS, Format
from otelhooks.wire.gate import Gate
from otelhooks.wire.halves import Part, Question, Reply

_MAX_SAID = 100
_MAX_SAID_BYTES = 16 * MIB
_MAX_CALLS = 1000
_NO_TRANSCRIPT = (
    "otelhooks: the model %s answered in sound, which no guard can read. "
    "Have the session transcribe its output"
)

_Said = tuple[Format, bytes]


class Turn(Gate):
    """One answer in a session."""

    def __init__(self, lane: Hashable, exchange: Part) -> None:
        super().__init__(exchange)
        self.lane = lane

    def is_over(self) -> bool:
        return self._answer.is_over

    def is_changed(self) -> bool:
        return self._exchange.answer_is_changed


class _Answered(Part):
    """What an answer in a session has that one over HTTP has not."""

    def must_wait(self, answer: Answer) -> bool:
        """Also settle who asks about each call now: a task that judges has no caller to look at."""
        for call in answer.calls.values():
            self._asks_now(call.name)
        return super().must_wait(answer)

    def _is_covered(self, tool_name: str) -> bool:
        is_left = self._asked_now.get(tool_name) is False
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
        if answer.has_audio and self._guards_text():
            if not (said := answer.choices[number].text()):
                unguarded("after_llm", "not_asked", _NO_TRANSCRIPT, self._offered["model"])
            if answer.can_change_text and differs(payload.response, said):
                self.refuse("the hooks have changed an answer that is spoken")
        super()._change_text(number, payload)


class _Reply(_Answered, Reply):
    async def start(self, awaited: bool = True) -> None:
        """Observers hear of a turn's prompts here, so that they hear one start for each end."""
        await super().start(awaited)
        await self._lifecycle.tell_observers(awaited)


class Conversation:
    """The settings, tools and prompts that a session has been sent."""

    def __init__(
        self, dialect: Dialect, model: str, provider: str, above: Sequence[Sender]
    ) -> None:
        self._dialect = dialect
        self._shared = {"source": "websocket", "above": above, "provider": provider}
        self._settings: dict[str, tuple[Any, Any]] = {"model": (model, model)}
        """Each as the program gave it, and as the guards left it."""
        self._tools: dict[Format, bytes] = {}
        """The last message of each kind that offered tools."""
        self._said: deque[_Said] = deque(maxlen=_MAX_SAID)
        """The latest messages since the last answer began. The guards have seen each."""
        self._paused: dict[Hashable, Format] = {}
        self._judged: deque[str | None] = deque(maxlen=_MAX_CALLS)
        """The calls at which answers have paused. The end of such an answer lists them again."""
        self.unread: set[str] = set()

    def part(self, sent: SentMessage, message: Message, settings: Mapping[str, Any]) -> Part | None:
        if sent.kind == "request":
            return _Answered.within(sent.format, message, settings, **self._shared)
        return Question.within(sent.format, message, settings, known=self._known(), **self._shared)

    def note(self, sent: SentMessage, part: Part) -> None:
        """The guards have allowed a message."""
        body = part.sent.body
        if sent.kind in ("request", "settings"):
            self._settings = {name: part.field(name) for name in (*SETTINGS, "system_prompt")}
        if sent.kind != "media" and b'"tools"' in body:
            self._tools[sent.format] = body
        if sent.kind == "request":
            self._said.clear()
        else:
            self._said.append((sent.format, b"{}" if sent.kind == "media" else body))
            said = self._said  # Another thread may begin an answer, and take it.
            while len(said) > 1 and sum(len(body) for _, body in said.copy()) > _MAX_SAID_BYTES:
                said.popleft()

    def reply(self, lane: Hashable, message: Message) -> Turn | None:
        """Begin an answer that has no request of its own."""
        said, self._said = self._said, deque(maxlen=_MAX_SAID)
        fields = {name: sent for name, (_, sent) in self._known().items()}
        fields["messages"] = Unread(partial(_messages, said))
        fields["prompt"] = Unread(partial(_prompt, said))
        more = {"tools": self._tools, "judged": self._judged, **self._shared}
        known = {name: (value, value) for name, value in fields.items()}
        format = self._paused.pop(lane, self._dialect.answers)
        if (reply := _Reply.within(format, message, {}, known=known, **more)) is None:
            return None
        run_now(reply.start(awaited=False))
        return Turn(lane, reply)

    def ended(self, turn: Turn, is_allowed: bool) -> None:
        if turn._answer.is_paused:
            self._paused[turn.lane] = turn._exchange.format
            self._judged += [call.id for call in turn._answer.calls.values() if is_allowed]

    def _known(self) -> dict[str, tuple[Any, Any]]:
        if self._settings["model"][0] or not (model := self._dialect.model):
            return self._settings
        return {**self._settings, "model": (model, model)}


def _messages(said: deque[_Said]) -> list[Any]:
    return [each for format, body in list(said) for each in format.messages(bodies.parsed(body))]


def _prompt(said: deque[_Said]) -> str:
    prompts = (format.prompt(bodies.parsed(body)) for format, body in reversed(list(said)))
    return next(filter(None, prompts), "")
