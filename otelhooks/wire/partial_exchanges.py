"""Exchanges for live sessions and batches, where a prompt and its answer travel separately."""

from collections.abc import Mapping
from typing import Any, Self

from otelhooks.core.payloads import value_of
from otelhooks.core.values import differs
from otelhooks.wire.exchange import Exchange, Message
from otelhooks.wire.formats.format import Format
from otelhooks.wire.routes import Route


class PartialExchange(Exchange):
    """An exchange for one message of a session or a batch, and not a whole HTTP request."""

    changes: Mapping[str, Any] = {}
    """The fields that the guards have changed."""

    @classmethod
    def within(
        cls, format: Format, message: Message, settings: Mapping[str, Any], **more: Any
    ) -> Self | None:
        """Make one. `more` may have a `source`, a `provider`, the senders `above` it, and `known`.

        `known` has the fields that earlier messages have set, each as a pair: as the program gave
        it, and as it was sent.
        """
        route = Route("", "", format, more.get("provider"))
        return cls.of(route, message=message, settings=settings, **more)

    def fields(self) -> Mapping[str, Any]:
        self.source = self.arguments.get("source", self.source)
        self.above += self.arguments.get("above", ())
        fields = dict(super().fields())
        known = self.arguments.get("known", {}).items()
        self._known = {k: v for k, v in known if value_of(self._offered.get(k)) in (None, "", [])}
        """The known fields that this message leaves out."""
        self._offered |= {name: given for name, (given, _) in self._known.items()}
        return fields | {name: self._offered[name] for name in self._known}

    def field(self, name: str) -> tuple[Any, Any]:
        """A field as the program gave it, and as it was sent."""
        given, sent = self._known.get(name) or (self._offered[name],) * 2
        return given, self.changes.get(name, sent)

    def _changed_message(self, changes: dict[str, Any]) -> Message:
        """Apply only the changes that are not in force already.

        A guard that changed the session's instructions asks for the same change at each message.
        """
        sent = {name: value_of(value) for name, (_, value) in self._known.items()}
        self.changes = {k: v for k, v in changes.items() if k not in sent or differs(v, sent[k])}
        return super()._changed_message(dict(self.changes)) if self.changes else self.given


class PromptOnly(PartialExchange):
    """A message with no answer of its own. Guards are asked, but it has no span or observers."""

    async def start(self, awaited: bool = True) -> None:
        if self.has_hooks:
            await self._ask_guards_alone(awaited)


class AnswerOnly(PartialExchange):
    """An answer whose prompts the guards saw earlier. It is an operation with a span."""

    async def start(self, awaited: bool = True) -> None:
        await self._lifecycle.begin(awaited, asks=False)
