"""Amrita: every `trigger_event`. Its own matchers run first; our hooks have the last word."""

import functools
import json
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from otelhooks.core import events, payloads, probes
from otelhooks.core.decisions import Question, settle
from otelhooks.core.faults import contained
from otelhooks.core.pipeline import warn_of_changes
from otelhooks.core.probes import Outcome
from otelhooks.core.registry import default
from otelhooks.core.results import Decision
from otelhooks.core.subscriptions import Subscriber, Subscription
from otelhooks.core.text import Private
from otelhooks.patching.buses.subscribers import timed
from otelhooks.patching.seams import seams

_CONTROL_FLOW: dict[str, Outcome] = {
    "PassException": "allow",
    "CancelException": "block",
    "StepAbortError": "deny",
}
_STOP_FLAGS = {"before_tool": "cancel", "after_tool": "skip_append"}
_NOT_DATA = ("chat_object", "config", "original_context")

_triggering: ContextVar["_Trigger | None"] = ContextVar("otelhooks.amrita", default=None)


class _Trigger(Question):
    awaited = heard_elsewhere = True
    raised: BaseException | None = None
    in_matcher = False

    def __init__(self, event: Any, matchers: Callable[[], Awaitable[None]], listed: Any) -> None:
        kind = str.__str__(event.get_event_type())
        super().__init__(events.lookup(kind) or f"amrita.{kind.lower()}", {}, source="amrita")
        self.event, self.listed, self._matchers = event, tuple(listed), matchers
        self.target = getattr(event, "tool_name", None)

    def enforces(self) -> bool:
        return self.name in _STOP_FLAGS or self.in_matcher or self.raised is not None

    def fails_closed(self, hook: Subscription) -> bool:
        return self.name in _STOP_FLAGS and not hook.fail_open

    async def prepare(self) -> None:
        token = _triggering.set(self)
        try:
            await self._matchers()
        except BaseException as error:
            if not self.stopped:
                raise
            self.raised = error
        finally:
            _triggering.reset(token)
        if not getattr(self.event, "cancel", False) and not self.stopped:
            self.decision = None  # A later matcher took the cancellation back.
        self.stopped |= bool(getattr(self.event, "cancel", False))
        self.data = {**self.data, **(_read(self.event) or {})}
        self.data = payloads.canonical(events.payload_class(self.name), self.data)
        self.build_payload()

    def stop(self, outcome: Any, by: Subscriber, reason: str) -> None:
        self.stopped, self.decision = True, Decision(outcome, None, reason, by.name)


async def _trigger_event(wrapped: Any, factory: Any, args: Any, kwargs: Any) -> None:
    matchers = functools.partial(wrapped, *args, **kwargs)
    event = args[0] if args else kwargs.get("event")
    if isinstance(event, type) or not hasattr(event, "get_event_type"):
        await matchers()  # Amrita says what is wrong with it.
        return
    trigger = _Trigger(event, matchers, kwargs.get("exception_ignored", ()))
    decision = await settle(trigger, default)
    if trigger.raised is not None:
        raise trigger.raised
    _write(event, trigger.payload)
    if not decision and trigger.name in _STOP_FLAGS:
        setattr(event, _STOP_FLAGS[trigger.name], True)


@contained
def _read(event: Any) -> dict[str, Any]:
    data = {k: v for k, v in payloads.given(event).items() if k not in _NOT_DATA}
    if isinstance(data.get("arguments"), str):
        data["arguments"] = _parsed(data["arguments"])
    if hasattr(event, "get_context_messages"):
        data |= {"messages": list(event.message), "prompt": event.message.user_query.content}
    return data


def _parsed(arguments: str) -> dict[str, Any]:
    try:
        parsed = json.loads(arguments or "{}")
    except ValueError:
        parsed = None
    return parsed if isinstance(parsed, dict) else {"unparsed": arguments}


def _write(event: Any, payload: Any) -> None:
    """Not contained: a rewrite that can't be made must not pass for one that was."""
    if payload.event_name == "before_llm":
        warn_of_changes(payload, {"model": ""})
    for name, old in (_read(event) or {}).items():
        new = getattr(payload, name, old)
        if new is old or (name in ("arguments", "messages") and new == old):
            continue
        if name == "prompt":
            event.message.user_query.content = new
        elif name == "messages":
            event.message = type(event.message).validate_messages(list(new))
        else:
            setattr(event, name, json.dumps(new) if name == "arguments" else new)


async def _simple_run(wrapped: Any, factory: Any, args: Any, kwargs: Any) -> Any:
    for matcher in args[0] if args and probes.active else ():
        if not hasattr(matcher.function, "_otelhooks"):
            matcher.function = _timed(matcher.function)
    return await wrapped(*args, **kwargs)


def _timed(handler: Any) -> Any:
    subscriber = Subscriber.of(handler)

    @functools.wraps(handler)
    async def call(*args: Any, **kwargs: Any) -> Any:
        trigger = _triggering.get()
        if trigger is None:
            return await handler(*args, **kwargs)
        was_cancelled, trigger.in_matcher = getattr(trigger.event, "cancel", False), True
        try:
            with timed(trigger, subscriber) as verdict:
                try:
                    result = await handler(*args, **kwargs)
                except BaseException as error:
                    ancestors = (cls.__name__ for cls in type(error).__mro__)
                    kind = next((name for name in ancestors if name in _CONTROL_FLOW), "")
                    listed = isinstance(error, trigger.listed)
                    verdict.outcome = _CONTROL_FLOW.get(kind, "block" if listed else None)
                    verdict.reason = Private(error, type(error).__name__)
                    if verdict.outcome == "deny" or (listed and not kind):
                        trigger.stop(verdict.outcome, subscriber, verdict.reason)
                    raise
                if getattr(trigger.event, "cancel", False) and not was_cancelled:
                    verdict.outcome, verdict.reason = "deny", "cancel was set"
                    trigger.decision = Decision("deny", None, verdict.reason, subscriber.name)
                return result
        finally:
            trigger.in_matcher = False

    call._otelhooks = True  # type: ignore[attr-defined]
    return call


SEAMS = seams(
    "amrita_sense.hook.matcher:MatcherFactory",
    trigger_event=_trigger_event,
    _simple_run=_simple_run,
)
