"""Matchers: handlers that change an event object, which its emitter then reads back."""

from collections.abc import Callable, Iterable
from typing import TypeVar, overload

from otelhooks.core import events, payloads
from otelhooks.core.agent_payloads import BaseEvent, RunInput
from otelhooks.core.emission import Emission, Policy, run_ids
from otelhooks.core.pipeline import decision_on
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.results import StepAbortError

F = TypeVar("F", bound=Callable[..., object])


class Matcher:
    """A decorator that subscribes handlers to one event. The arguments are those of `on_event`.

    A handler is a hook like any other, so it may change the event or deny it.
    """

    def __init__(
        self, event_type: str, priority: int = 100, *, registry: HookRegistry | None = None
    ) -> None:
        self.event_type = events.require_or_pattern(event_type)
        self.priority = priority
        self._registry = registry or default

    def __call__(self, handler: F) -> F:
        self._registry.table.add(self.event_type, handler, priority=self.priority, owner=self)
        return handler

    def handle(self) -> Callable[[F], F]:
        """Return the decorator. `@matcher.handle()` is the same as `@matcher`."""
        return self

    def remove(self) -> None:
        """Unsubscribe this matcher's handlers."""
        self._registry.table.disown(self)


class MatcherFactory:
    """What your own loop calls to run the handlers. The name is the one that Amrita uses."""

    @staticmethod
    async def trigger_event(
        event: BaseEvent,
        exception_ignored: Iterable[type[BaseException]] = (),
        *,
        registry: HookRegistry | None = None,
    ) -> None:
        """Hand `event` itself to each hook in turn. Read their changes from it afterwards.

        A denial skips the later hooks, and sets the event's `cancel` if it has one. If a hook
        raises `StepAbortError` or an exception in `exception_ignored`, that is raised here. Any
        other error is logged and the next hook runs, but on `before_tool` it counts as a denial.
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
        question = Emission(name, payloads.fields_of(event), policy, awaited=True)
        question.payload = event
        decision = await decision_on(question, registry or default)
        if question.raised is not None:
            raise question.raised
        if not decision and question.enforces():
            payloads.update(event, {"cancel": True})


def on_event(
    event_type: str, priority: int = 100, *, registry: HookRegistry | None = None
) -> Matcher:
    """Subscribe a handler, as `@on_event("agent.tool_call")`.

    Args:
        event_type: An event's name, or a pattern.
        priority: Lower runs first.
        registry: Where to subscribe, if not in the default registry.

    Returns:
        A `Matcher`, which is the decorator. Keep it if you want to `remove` its handlers later.
    """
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
"""`on_event` for `before_llm`. Use it as it is, or as `@on_precompletion(priority=5)`."""
on_completion = _Shorthand("after_llm")
"""`on_event` for `after_llm`. Use it as it is, or as `@on_completion(priority=5)`."""
