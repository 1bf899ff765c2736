"""Every `trigger_event`. Amrita's own matchers run first; our hooks have the last word."""

import functools
import json
from typing import Any

from otelhooks.integrations.agents.amrita import calls
from otelhooks.integrations.agents.amrita.matchers import Trigger
from otelhooks.kit import Decision, LibraryEvent, Seam, contained, fields_of

_STOP_FLAGS = {
    "before_tool": "cancel",
    "after_tool": "skip_append",
    "agent.step_iteration": "end_step",
}
"""The events that can be denied, each with the attribute by which Amrita learns of that."""
_NOT_DATA = ("chat_object", "config", "original_context")


async def _trigger_event(wrapped: Any, factory: Any, args: Any, kwargs: Any) -> None:
    theirs = functools.partial(wrapped, *args, **kwargs)
    event = args[0] if args else kwargs.get("event")
    if isinstance(event, type) or not hasattr(event, "get_event_type"):
        await theirs()  # It is no event, and Amrita raises the error for that.
        return
    ours = _our_event(event)
    trigger = Trigger(event, ours, kwargs.get("exception_ignored", ()))

    async def run_matchers() -> tuple[dict[str, Any], Decision | None]:
        await trigger.run_matchers(theirs)
        return _read(event) or {}, trigger.denial

    flag = _STOP_FLAGS.get(ours.name)
    decision = await ours.ask(run_matchers, enforced=bool(flag))
    if trigger.raised is not None:
        raise trigger.raised
    if ours.name == "before_llm":
        ours.warn_of_changes(model="")  # Its event has no model, so a hook can't set one.
        calls.leave_requests_to_amrita()
    _write(event, decision.data)
    if flag and not decision:
        setattr(event, flag, True)
    if ours.name in ("before_tool", "after_tool") and trigger.denial is None:
        calls.note_decision(decision)


def _our_event(event: Any) -> LibraryEvent:
    name, tool_name = str.__str__(event.get_event_type()), getattr(event, "tool_name", None)
    # Amrita writes its own event names in capitals.
    if LibraryEvent.name_for(name, "amrita") == f"amrita.{name}":
        name = f"amrita.{name.lower()}"
    is_a_request = LibraryEvent.name_for(name, "amrita") in ("before_llm", "after_llm")
    skips_guards = is_a_request and bool(calls.requests_are_read())
    return LibraryEvent(
        name, "amrita", target=tool_name, has_subscribers=True, skips_guards=skips_guards
    )


@contained
def _read(event: Any) -> dict[str, Any]:
    data = {k: v for k, v in fields_of(event).items() if k not in _NOT_DATA}
    if isinstance(data.get("arguments"), str):
        data["arguments"] = calls.parsed(data.get("tool_name"), data["arguments"])
    if hasattr(event, "get_context_messages"):
        data |= {"messages": list(event.message), "prompt": event.message.user_query.content}
    return data


def _write(event: Any, payload: Any) -> None:
    """Copy our hooks' changes to Amrita's event.

    This is not contained, since a rewrite that failed must not look like one that was made.
    """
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


SEAMS = [
    Seam("amrita_sense.hook.matcher:MatcherFactory", "trigger_event", _trigger_event, guards=True)
]
