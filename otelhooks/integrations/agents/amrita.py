"""Amrita: every `trigger_event`. Its own matchers run first; our hooks have the last word."""

import functools
import json
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import Any

from otelhooks.kit import (
    Decision,
    Integration,
    LibraryEvent,
    Overlay,
    Private,
    Verdict,
    contained,
    fields_of,
    holding,
    seams,
)

_CONTROL_FLOW: dict[str, Any] = {
    "PassException": "allow",
    "CancelException": "block",
    "StepAbortError": "deny",
}
_STOP_FLAGS = {"before_tool": "cancel", "after_tool": "skip_append"}
_NOT_DATA = ("chat_object", "config", "original_context")

_triggering: ContextVar["_Trigger | None"] = ContextVar("otelhooks.amrita", default=None)


class _Trigger:
    """One call of `trigger_event`, and what its matchers have decided so far."""

    def __init__(self, event: Any, propagated: Any) -> None:
        name, tool_name = str.__str__(event.get_event_type()), getattr(event, "tool_name", None)
        if LibraryEvent.name_for(name, "amrita") == f"amrita.{name}":  # Its own are in capitals.
            name = f"amrita.{name.lower()}"
        self.ours = LibraryEvent(name, "amrita", target=tool_name, has_subscribers=True)
        self.raised: BaseException | None = None
        self._event, self._propagated = event, tuple(propagated)
        self._aborted = False

    async def run_matchers(
        self, trigger: Callable[[], Awaitable[None]]
    ) -> tuple[dict[str, Any], Decision | None]:
        try:
            with holding(_triggering, self):
                await trigger()
        except BaseException as error:
            if not self._aborted:
                raise
            self.raised = error  # Kept until our observers have heard.
        return _read(self._event) or {}, self._denial()

    def timed(self, handler: Any) -> Any:
        was_cancelled = self._is_cancelled()

        @functools.wraps(handler)
        async def awaited(**kwargs: Any) -> Any:  # Amrita awaits it, whatever it looks like.
            return await handler(**kwargs)

        def judge(_: Any, error: BaseException | None) -> Verdict | None:
            if error is not None:
                return self._judge_exception(error)
            has_cancelled = self._is_cancelled() and not was_cancelled
            return Verdict("deny", "cancel was set") if has_cancelled else None

        return self.ours.timed(awaited, judge, enforced=True)

    def _judge_exception(self, error: BaseException) -> Verdict:
        ancestors = (cls.__name__ for cls in type(error).__mro__)
        outcome = next((_CONTROL_FLOW[name] for name in ancestors if name in _CONTROL_FLOW), None)
        if outcome == "deny" or (outcome is None and isinstance(error, self._propagated)):
            outcome, self._aborted = outcome or "block", True
        reason = Private(error, type(error).__name__)
        if outcome is None and isinstance(error, Exception):
            return Verdict("error", reason, error)
        return Verdict(outcome or "cancelled", reason)

    def _denial(self) -> Decision | None:
        if self._aborted:
            return self.ours.denials[-1]
        if not self._is_cancelled():  # A later matcher may have taken a cancellation back.
            return None
        cancellations = [each for each in self.ours.denials if each.decision == "deny"]
        return cancellations[-1] if cancellations else Decision("deny", None, "cancel was set")

    def _is_cancelled(self) -> bool:
        return bool(getattr(self._event, "cancel", False))


async def _trigger_event(wrapped: Any, factory: Any, args: Any, kwargs: Any) -> None:
    theirs = functools.partial(wrapped, *args, **kwargs)
    event = args[0] if args else kwargs.get("event")
    if isinstance(event, type) or not hasattr(event, "get_event_type"):
        await theirs()  # Amrita says what is wrong with it.
        return
    trigger = _Trigger(event, kwargs.get("exception_ignored", ()))
    flag = _STOP_FLAGS.get(trigger.ours.name)
    decision = await trigger.ours.ask(lambda: trigger.run_matchers(theirs), enforced=bool(flag))
    if trigger.raised is not None:
        raise trigger.raised
    if trigger.ours.name == "before_llm":
        trigger.ours.warn_of_changes(model="")  # Its event has no model, so a hook can't set one.
    _write(event, decision.data)
    if flag and not decision:
        setattr(event, flag, True)


@contained
def _read(event: Any) -> dict[str, Any]:
    data = {k: v for k, v in fields_of(event).items() if k not in _NOT_DATA}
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
    """Copy our hooks' changes to Amrita's event. A failure here must not pass for a rewrite."""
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


class _TimedMatchers:
    """Amrita's live list of matchers, as `_simple_run` uses it, with each function timed."""

    def __init__(self, matchers: list[Any], trigger: _Trigger) -> None:
        self._matchers, self._trigger = matchers, trigger

    def __iter__(self) -> Iterator[Any]:
        for each in self._matchers:
            yield Overlay(each, function=self._trigger.timed(each.function), original=each)

    def remove(self, expired: Any) -> None:
        self._matchers.remove(expired.original)


async def _simple_run(wrapped: Any, factory: Any, args: Any, kwargs: Any) -> Any:
    if args and (trigger := _triggering.get()):
        args = (_TimedMatchers(args[0], trigger), *args[1:])
    return await wrapped(*args, **kwargs)


INTEGRATION = Integration(
    "amrita",
    packages=["amrita_sense"],
    seams=seams(
        "amrita_sense.hook.matcher:MatcherFactory",
        trigger_event=_trigger_event,
        _simple_run=_simple_run,
    ),
    versions={"amrita-sense": "==1.1.3", "amrita-core": "==1.3.1"},
)
