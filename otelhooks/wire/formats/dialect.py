"""The base class of the WebSocket protocols: it sorts the messages that are sent and received."""

from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple

from otelhooks.wire import bodies
from otelhooks.wire.formats.answer import Json
from otelhooks.wire.formats.format import Format, TextFormat
from otelhooks.wire.formats.generic import Opaque


class SentMessage(NamedTuple):
    """The kind and the format of a message that the program sends."""

    kind: Literal["request", "settings", "content", "media"]
    """A request has an answer of its own. Settings hold for the messages that follow."""
    format: Format


class ReceivedEvent(NamedTuple):
    """An event from the model, and the lane of the answer that it belongs to."""

    lane: Hashable
    """Answers in one lane come one after the other."""
    event: Json
    may_begin: bool = True
    """False if the event can only continue an answer, and not start one."""


class _MediaChunk(TextFormat):
    """A chunk of sound or video. Guards learn only what kind it is."""

    paths = {}

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def messages(self, body: Json) -> list[Any]:
        return [{"role": "user", "content": [{"type": self._kind}]}]


AUDIO, VIDEO = (
    SentMessage("media", _MediaChunk("input_audio")),
    SentMessage("media", _MediaChunk("input_video")),
)
UNKNOWN = SentMessage("content", Opaque())


class Dialect:
    """One connection's protocol. This base is for one that we can't read: guards get its JSON."""

    answers: ClassVar[Format] = UNKNOWN.format
    """The format of the answers that the model begins by itself."""
    provider: ClassVar[str] = "gcp.gemini"
    model: str | None = None
    """The session's model, if the server has named it."""

    def read(self, body: bytes) -> Mapping[str, Any]:
        """Parse as much of a message as `sent` needs."""
        return bodies.parsed(body)

    def sent(self, message: Mapping[str, Any]) -> SentMessage | None:
        """Classify a message. None if it tells the model nothing, such as one that cancels."""
        kinds = set(_types_in(message))
        return UNKNOWN if "text" in kinds or not kinds & {"audio", "video"} else AUDIO

    def received(self, event: Json) -> ReceivedEvent | None:
        """Find an event's answer. None if it is part of no answer."""
        return None

    def is_unread(self, event: Json) -> bool:
        """Whether an event that is part of no answer may still have the model's words."""
        return True


def _types_in(value: object) -> list[str]:
    if isinstance(value, dict):
        return [str(value.get("type")), *_types_in(list(value.values()))]
    return [kind for each in value for kind in _types_in(each)] if isinstance(value, list) else []
