"""Matchers: handlers that change an event object, which its emitter then reads back."""

from collections.abc import Callable, Iterable
from typing import TypeVar, overload

from otelhooks.core import events, payloads
from otelhooks.core.agent_payloads import BaseEvent, RunInput
from otelhooks.core.context import run_ids
from otelhooks.core.decisions import decision_on
from otelhooks.core.emission import Emission
from otelhooks.core.policy import Policy
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.results import StepAbortError

F = TypeVar("F", bound=Callable[..., object])


class Matcher:
    """Subscribes handlers, as hooks, to one type of event. It is also a decorator."""

    def __init__(
        self, event_type: str, priority: int = 100, *, registry: HookRegistry | None = None
    ) -> None:
        self.event_type = events.require_or_pattern(event_type)
        self.priority = priority
        self._registry = registry or default

    def __call__(self, handler: F) -> F:
        self._registry._subscribe(self.event_type, handler, priority=self.priority, owner=self)
        return handler

    def handle(self) -> Callable[[F], F]:
        return self

    def remove(self) -> None:
        """Unsubscribe this matcher's handlers."""
        self._registry._disown(self)


class MatcherFactory:
    """The emitter's side of matchers, under the name that Amrita gives it."""

    @staticmethod
    async def trigger_event(
        event: BaseEvent,
        exception_ignored: Iterable[type[BaseException]] = (),
        *,
        registry: HookRegistry | None = None,
    ) -> None:
        """Hand `event` itself to each hook in turn.

        `StepAbortError` and the exceptions in `exception_ignored` propagate. Others are logged,
        and the chain goes on; except that on a tool call a crash, like a denial, sets `cancel`.
        """
        if not isinstance(event, BaseEvent):
            raise TypeError(f"trigger_event takes an instance of BaseEvent, not {event!r}")
        name = events.require(event.get_event_type())
        if isinstance(event, payloads.HookInput):
            event.event_name = name
        if isinstance(event, RunInput):
            payloads.update(event, {k: v for k, v in run_ids().items() if not getattr(event, k)})
        policy = Policy(
            decides=True,
            denial="sets_cancel",
            fails_closed=name == events.HookEvent.BEFORE_TOOL,
            propagates=(StepAbortError, *exception_ignored),
        )
        question = Emission(name, payloads.given(event), policy, awaited=True)
        question.payload = event
        decision = await decision_on(question, registry or default)
        if question.raised is not None:
            raise question.raised
        if not decision and question.enforces():
            payloads.update(event, {"cancel": True})


def on_event(
    event_type: str, priority: int = 100, *, registry: HookRegistry | None = None
) -> Matcher:
    """Use it as `@on_event(type)` or as `@on_event(type).handle()`."""
    return Matcher(event_type, priority, registry=registry)


class _Shorthand:
    """`on_event` for one type of event. It can also be used bare."""

    def __init__(self, event_type: str) -> None:
        self._event_type = event_type

    @overload
    def __call__(self, priority: int = 100, *, registry: HookRegistry | None = None) -> Matcher: ...
    @overload
    def __call__(self, handler: F, /, *, registry: HookRegistry | None = None) -> F: ...
    def __call__(
        self, priority: int | F = 100, *, registry: HookRegistry | None = None
    ) -> Matcher | F:
        if callable(priority):
            return Matcher(self._event_type, registry=registry)(priority)
        return Matcher(self._event_type, priority, registry=registry)


on_precompletion = _Shorthand("before_llm")
on_completion = _Shorthand("after_llm")
