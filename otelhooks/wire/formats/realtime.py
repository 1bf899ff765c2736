"""OpenAI's protocols over a WebSocket: Responses, and Realtime with its sibling Live."""

from collections.abc import Iterator, Mapping
from typing import Any

from otelhooks.wire import bodies
from otelhooks.wire.formats.answer import Json, member
from otelhooks.wire.formats.dialect import AUDIO, UNKNOWN, Dialect, ReceivedEvent, SentMessage
from otelhooks.wire.formats.format import TextFormat
from otelhooks.wire.formats.responses import Responses, ResponsesAnswer

_CONTROLS = (".cancel", ".clear", ".close", ".commit", ".delete", "mute", ".retrieve", ".truncate")


class _SocketAnswer(ResponsesAnswer):
    def add(self, event: Json) -> None:
        kind = event.get("type")
        super().add({**event, "type": "error"} if kind == "response.error" else event)


class _PausingAnswer(_SocketAnswer):
    """A multi-agent response waits for each tool's result, so we end the answer at each call."""

    def add(self, event: Json) -> None:
        super().add(event)
        is_a_call = any(not call.ran_at_provider for call in self.calls.values())
        item = member(event, "item") if event.get("type") == "response.output_item.done" else {}
        if is_a_call and item.get("type") in ("function_call", "custom_tool_call"):
            self.finish_reason, self.is_over, self.is_paused = "tool_calls", True, True


class _ResponseCreate(Responses):
    answer = _SocketAnswer


class _MultiAgentResponseCreate(Responses):
    answer = _PausingAnswer


class _AddedInput(Responses):
    paths = {"messages": ("input",)}


_WITH_AGENTS, _ADDED_INPUT = _MultiAgentResponseCreate(), SentMessage("content", _AddedInput())


class ResponsesSocket(Dialect):
    answers, provider = _ResponseCreate(), "openai"

    def read(self, body: bytes) -> Mapping[str, Any]:
        return bodies.settings_in(body)

    def sent(self, message: Mapping[str, Any]) -> SentMessage | None:
        kind = str(message.get("type"))
        if kind == "response.create":
            has_agents = member(dict(message), "multi_agent").get("enabled")
            return SentMessage("request", _WITH_AGENTS if has_agents else self.answers)
        if kind in ("response.steer", "response.inject"):
            return _ADDED_INPUT
        if kind.endswith(_CONTROLS):
            return None
        return AUDIO if kind.startswith("content_part_buffer.") else UNKNOWN

    def received(self, event: Json) -> ReceivedEvent | None:
        kind = str(event.get("type"))
        is_a_receipt = kind.startswith(("response.steer.", "response.inject.", "response.error"))
        return ReceivedEvent(
            event.get("stream_id"), event, kind.startswith("response.") and not is_a_receipt
        )

    def is_unread(self, event: Json) -> bool:
        return False


_TEXT_EVENTS = {
    f"response.{name}.{step}": (key if step == "done" else step, step)
    for name, key in (
        ("text", "text"),
        ("audio_transcript", "transcript"),
        ("output_audio_transcript", "transcript"),
    )
    for step in ("delta", "done")
}


class _RealtimeAnswer(_SocketAnswer):
    def add(self, event: Json) -> None:
        kind = str(event.get("type"))
        if kind in ("response.output_audio.delta", "response.audio.delta"):
            self.has_audio = True
        elif kind in _TEXT_EVENTS:
            self.add_text(event, _TEXT_EVENTS[kind][0], copy=_TEXT_EVENTS[kind][1])
        elif kind.startswith("conversation.item."):
            self._add_item(member(event, "item"), 0, kind)
        else:
            super().add(event)
        if kind == "response.function_call_arguments.done":
            place = event.get("item_id") or event.get("output_index", 0)
            self.call_at(place, event.get("name"), event.get("call_id"))
        elif kind == "response.done":
            self.is_over = True
            self.error = member(event, "response", "status_details").get("error") or self.error
        # A program runs a tool as soon as it hears of the call, and doesn't wait for the end.
        if not self.finish_reason and any(not c.ran_at_provider for c in self.calls.values()):
            self.finish_reason = "tool_calls"

    def _add_part(self, part: Json, copy: str) -> None:
        self.add_text(part, "transcript" if part.get("transcript") else "text", copy=copy)


class _NestedSettings(Responses):
    """A message whose settings are in one member."""

    holder: str

    def schemas(self, body: Json) -> dict[str, Any]:
        settings = member(body, self.holder)
        return super().schemas(member(settings, "delegation", "responses") or settings)

    def results(self, body: Json) -> Iterator[str]:
        return super().results({"input": self.messages(body)})


def _paths_in(holder: str, **more: str) -> dict[str, tuple[str, ...]]:
    return {
        "temperature": (f"{holder}.temperature",),
        "max_tokens": (f"{holder}.max_output_tokens", f"{holder}.max_response_output_tokens"),
        "system_prompt": (f"{holder}.instructions",),
        **{name: (f"{holder}.{key}",) for name, key in more.items()},
    }


class _SessionUpdate(_NestedSettings):
    holder, paths = "session", _paths_in("session", model="model")

    def put_model(self, body: Json, name: str, /) -> bool:
        return False  # The connection's URL has fixed the model.


class _SessionStart(_NestedSettings):
    holder, paths = "session", _paths_in("session", model="model", messages="input")


class _RealtimeResponseCreate(_NestedSettings):
    answer, holder = _RealtimeAnswer, "response"
    paths = _paths_in("response", messages="input")

    def put_messages(self, body: Json, messages: list[Any], /) -> bool:
        """Never add an `input` where there was none: it would replace the whole conversation."""
        return bool(self.messages(body)) and super().put_messages(body, messages)


class _ItemCreate(_NestedSettings):
    holder, paths = "item", {"messages": ("item",)}

    def put_messages(self, body: Json, messages: list[Any], /) -> bool:
        return len(messages) == 1 and self.put(body, "messages", messages[0])


class _AppendedText(TextFormat):
    paths = {"messages": ("content",)}


_SENT = {
    "session.update": SentMessage("settings", _SessionUpdate()),
    "transcription_session.update": SentMessage("settings", _SessionUpdate()),
    "session.start": SentMessage("settings", _SessionStart()),
    "response.create": SentMessage("content", _RealtimeResponseCreate()),
    "conversation.item.create": SentMessage("content", _ItemCreate()),
    "response.item.create": SentMessage("content", _ItemCreate()),
    "session.instructions.append": SentMessage("content", _AppendedText()),
    "session.thinking.append": SentMessage("content", _AppendedText()),
    "session.commentary.append": SentMessage("content", _AppendedText()),
    "input_audio_buffer.append": AUDIO,
    "session.input_audio_buffer.append": AUDIO,
    "session.input_audio.append": AUDIO,
}


class Realtime(Dialect):
    answers, provider = _RealtimeResponseCreate(), "openai"

    def __init__(self) -> None:
        self._lanes: dict[object, Any] = {}
        """For each item of an answer that is under way, the id of its response."""

    def sent(self, message: Mapping[str, Any]) -> SentMessage | None:
        kind = str(message.get("type"))
        return None if kind.endswith(_CONTROLS) else _SENT.get(kind, UNKNOWN)

    def received(self, event: Json) -> ReceivedEvent | None:
        kind, item = str(event.get("type")), member(event, "item").get("id")
        if kind == "response.event":  # In Live, from the model to which the voice has delegated.
            return ReceivedEvent(event.get("delegation_id"), member(event, "event"))
        if kind.startswith("response."):
            lane = event.get("response_id") or member(event, "response").get("id")
            if kind == "response.done":
                self._lanes = {k: v for k, v in self._lanes.items() if v != lane}
            elif item:
                self._lanes[item] = lane
            # An MCP call ends after its response does, and its events name none.
            return ReceivedEvent(lane, event, may_begin=not kind.startswith("response.mcp_call."))
        if kind.startswith("conversation.item.") and item in self._lanes:
            return ReceivedEvent(self._lanes[item], event, may_begin=False)
        self.model = member(event, "session").get("model") or self.model
        return None

    def is_unread(self, event: Json) -> bool:
        """Speech in Live and in a translation has no turns, so there is no answer to judge."""
        return event.get("type") in (
            "session.output_audio.delta",
            "session.output_transcript.delta",
        )
