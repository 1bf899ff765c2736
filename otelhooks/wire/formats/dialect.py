"""What every protocol of a live session has: which messages say something, and which answer."""

from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple

from otelhooks.wire import bodies
from otelhooks.wire.formats.answer import Json
from otelhooks.wire.formats.format import Format, TextFormat
from otelhooks.wire.formats.generic import Opaque


class Sent(NamedTuple):
    """What a message from the program is."""

    kind: Literal["request", "settings", "content", "media"]
    """A request has an answer of its own. Settings hold for the messages that follow."""
    format: Format


class Received(NamedTuple):
    """The answer to which a message from the model belongs."""

    lane: Hashable
    """Answers in one lane come one after the other."""
    event: Json
    may_begin: bool = True
    """False for an event that is nothing without an answer around it."""


class Media(TextFormat):
    """A chunk of sound or video. Guards learn only what kind it is."""

    paths = {}

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def messages(self, body: Json) -> list[Any]:
        return [{"role": "user", "content": [{"type": self._kind}]}]


AUDIO, VIDEO = Sent("media", Media("input_audio")), Sent("media", Media("input_video"))
UNKNOWN = Sent("content", Opaque())


class Dialect:
    """One connection's protocol. This base is for one that we can't read: guards get its JSON."""

    answers: ClassVar[Format] = UNKNOWN.format
    """The format of the answers that the model begins by itself."""
    provider: ClassVar[str] = "gcp.gemini"
    model: str | None = None
    """The session's model, if the server has named it."""

    def read(self, body: bytes) -> Mapping[str, Any]:
        """As much of a message as `sent` needs."""
        return bodies.parsed(body)

    def sent(self, message: Mapping[str, Any]) -> Sent | None:
        """None for a message that tells the model nothing, such as one that cancels."""
        kinds = set(_types_in(message))
        return UNKNOWN if "text" in kinds or not kinds & {"audio", "video"} else AUDIO

    def received(self, event: Json) -> Received | None:
        """None for an event that is part of no answer."""
        return None

    def is_unread(self, event: Json) -> bool:
        """Whether an event that is part of no answer may still have the model's words."""
        return True


def _types_in(value: object) -> list[str]:
    if isinstance(value, dict):
        return [str(value.get("type")), *_types_in(list(value.values()))]
    return [kind for each in value for kind in _types_in(each)] if isinstance(value, list) else []
