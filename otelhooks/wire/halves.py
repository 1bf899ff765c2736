"""In a live session or a batch, a prompt and its answer don't travel as one request."""

from collections.abc import Mapping
from typing import Any, Self

from otelhooks.core.payloads import value_of
from otelhooks.core.values import differs
from otelhooks.wire.exchange import Exchange, Message
from otelhooks.wire.formats.format import Format
from otelhooks.wire.routes import Route


class Part(Exchange):
    """An exchange that is not a whole HTTP request. Its subclasses are the two halves."""

    changes: Mapping[str, Any] = {}
    """The fields that the guards have changed."""

    @classmethod
    def within(
        cls, format: Format, message: Message, settings: Mapping[str, Any], **more: Any
    ) -> Self | None:
        """`more` may have a `source`, a `provider`, the senders `above` it, and what is `known`."""
        route = Route("", "", format, more.get("provider"))
        return cls.of(route, message=message, settings=settings, **more)

    def fields(self) -> Mapping[str, Any]:
        self.source = self.arguments.get("source", self.source)
        self._above += self.arguments.get("above", ())
        fields = dict(super().fields())
        known = self.arguments.get("known", {}).items()
        self._known = {k: v for k, v in known if value_of(self._offered.get(k)) in (None, "", [])}
        """What the message leaves out, since an earlier one has set it: as given, and as sent."""
        self._offered |= {name: given for name, (given, _) in self._known.items()}
        return fields | {name: self._offered[name] for name in self._known}

    def field(self, name: str) -> tuple[Any, Any]:
        """A field as the program gave it, and as it was sent."""
        given, sent = self._known.get(name) or (self._offered[name],) * 2
        return given, self.changes.get(name, sent)

    def _with(self, changes: dict[str, Any]) -> Message:
        """A guard that has changed the session's instructions will ask for that at each message."""
        sent = {name: value_of(value) for name, (_, value) in self._known.items()}
        self.changes = {k: v for k, v in changes.items() if k not in sent or differs(v, sent[k])}
        return super()._with(dict(self.changes)) if self.changes else self.given


class Question(Part):
    """What is sent with no answer of its own. Guards are asked, and it is no operation."""

    async def start(self, awaited: bool = True) -> None:
        if self.has_hooks:
            await self._ask_guards_alone(awaited)


class Reply(Part):
    """An answer whose prompts the guards saw earlier. It is an operation."""

    async def start(self, awaited: bool = True) -> None:
        await self._lifecycle.begin(awaited, asks=False)
