"""Relays the events of PraisonAI's own hook system to our subscribers, and times its own.

We never register as one of its subscribers. If a hook is still busy with one call when the next
comes, PraisonAI denies that call.
"""

import sys
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from typing import Any

from otelhooks.integrations.agents.praisonai import namesakes
from otelhooks.integrations.agents.praisonai.agents import AgentCall
from otelhooks.kit import (
    Decision,
    Failed,
    HookDenied,
    LibraryEvent,
    Private,
    Subscribers,
    Verdict,
    arguments_of,
    fields_of,
    holding,
    run_now,
    seams,
)

_subscribers = Subscribers("praisonai")

OPERATION_EVENTS = {
    f"{end}_{kind}" for end in ("before", "after") for kind in ("agent", "llm", "tool")
}
"""When an agent fires one of these, our subscribers hear it from the operation instead."""
DENIABLE_EVENTS = {"before_tool_definitions", "message_received", "message_sending"}
"""The other events on which PraisonAI obeys a denial."""

delivering: ContextVar[LibraryEvent | None] = ContextVar("otelhooks.praisonai.event", default=None)
"""The event for which PraisonAI is calling its subscribers. Ours have been told, or will be."""

announced_jobs: dict[object, Callable[[], Any]] = {}
"""The jobs whose end we announced lately, each with its `in_its_trace` method."""


def has_subscribers(event: str) -> bool:
    module = sys.modules.get("praisonaiagents.hooks.registry")
    member = module and getattr(module.HookEvent, event.upper(), None)
    return bool(module and member and module.get_default_registry().has_hooks(member))


def can_fire() -> bool:
    """False for the releases in which no store or manager announces anything."""
    return hasattr(import_module("praisonaiagents.hooks.registry"), "fire_hook")


def forward(event: LibraryEvent) -> None:
    """Give PraisonAI's subscribers a board or job event that it does not announce itself."""
    if not has_subscribers(event.name):
        return
    from praisonaiagents import hooks
    from praisonaiagents.hooks.events import JobCompletedInput
    from praisonaiagents.hooks.types import KanbanHookInput

    with holding(delivering, event):
        if can_fire():
            hooks.fire_hook(event.name, dict(event.data))
            return
        cls = JobCompletedInput if event.name == "job_completed" else KanbanHookInput
        given = event.payload.to_dict()
        named = {k: given.pop(k) for k in cls.__dataclass_fields__ if k in given}
        runner = hooks.HookRunner(hooks.get_default_registry())
        runner.execute_sync(hooks.HookEvent(event.name), cls(**named, extra=given))


def caller() -> tuple[str, str]:
    """The module and the function that called the method which we wrap."""
    frame: Any = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("wrapt", "otelhooks.")):
        frame = frame.f_back
    return frame.f_globals.get("__name__", ""), frame.f_code.co_name


async def _relay(theirs: Callable[[], Awaitable[Any]], asked: dict[str, Any], awaited: bool) -> Any:
    """Around PraisonAI's run of its subscribers for one event, which returns their results."""
    kind, given = asked["event"].value, asked["input_data"]
    outer = delivering.get()
    if outer is not None and outer.name == LibraryEvent.name_for(kind, "praisonai"):
        return await theirs()  # `execute_sync` calls `execute`.
    listened_to = kind in DENIABLE_EVENTS or has_subscribers(kind)
    event = LibraryEvent(
        kind, "praisonai", _fields(given), target=asked.get("target"), has_subscribers=listened_to
    )
    if event.name in DENIABLE_EVENTS:
        return await _ask(event, theirs, asked, awaited)
    job_id = getattr(given, "job_id", "") if event.name == "job_completed" else None
    is_from_an_agent = event.name in OPERATION_EVENTS and caller()[0].startswith(
        "praisonaiagents.agent."
    )
    if is_from_an_agent or job_id in announced_jobs:
        with announced_jobs.get(job_id, nullcontext)():
            return await _only_time(event, theirs)
    await event.tell(awaited=awaited)
    with holding(delivering, event):
        return await theirs()


async def _only_time(event: LibraryEvent, theirs: Callable[[], Awaitable[Any]]) -> Any:
    """Run only PraisonAI's subscribers, since an operation or a job tells ours.

    If one of them denies, the current operation ends as denied.
    """
    with holding(delivering, event):
        results = await theirs()
    if (denial := _denial(results)) is not None and (call := AgentCall.current()):
        call.ends_as(denial.decision, HookDenied(denial))
    return results


async def _ask(
    event: LibraryEvent, theirs: Callable[[], Awaitable[Any]], asked: dict[str, Any], awaited: bool
) -> list[Any]:
    """Ask PraisonAI's subscribers and then our hooks, and add our answer to their results.

    A change goes both into that answer and into the event, since PraisonAI reads it from either.
    """
    from praisonaiagents.hooks.types import HookExecutionResult, HookResult

    given, results = asked["input_data"], []

    async def run_theirs() -> tuple[dict[str, Any], Decision | None]:
        with holding(delivering, event):
            results.extend(await theirs())
        return _fields(given), _denial(results)

    decision = await event.ask(run_theirs, awaited=awaited)
    changed = {
        k: new for k, v in event.data.items() if (new := getattr(decision.data, k, v)) is not v
    }
    if (decision and not changed) or _denial(results) is not None:
        return results
    for key in changed.keys() & vars(given).keys():
        setattr(given, key, changed[key])
    said, by = HookResult(decision.decision, decision.reason, changed), decision.by or "otelhooks"
    return [*results, HookExecutionResult("otelhooks", by, asked["event"], True, said)]


def _fields(given: Any) -> dict[str, Any]:
    """The event's fields.

    An empty `agent_name` is left out, so that the running agent's is used.
    """
    return {k: v for k, v in fields_of(given).items() if k != "agent_name" or v is not None}


def _denial(results: list[Any]) -> Decision | None:
    denials = (r for r in results if r.output is not None and r.output.is_denied())
    result = next(denials, None)
    return result and Decision(result.output.decision, None, reason_of(result), result.hook_name)


def reason_of(result: Any) -> str | None:
    """Why a subscriber denied. The model may get that as a result, so it is private."""
    reason = result.output.reason
    return (
        None if reason is None else Private(reason, None if result.success else "the hook failed")
    )


def _execute_sync(wrapped: Any, runner: Any, args: Any, kwargs: Any) -> Any:
    async def theirs() -> Any:
        return wrapped(*args, **kwargs)

    return run_now(_relay(theirs, arguments_of(wrapped, args, kwargs), awaited=False))


async def _execute(wrapped: Any, runner: Any, args: Any, kwargs: Any) -> Any:
    theirs = partial(wrapped, *args, **kwargs)
    return await _relay(theirs, arguments_of(wrapped, args, kwargs), awaited=True)


async def _execute_single(wrapped: Any, runner: Any, args: Any, kwargs: Any) -> Any:
    """PraisonAI calls one subscriber, and returns how that went."""
    event, hook = delivering.get(), args[0]
    run = wrapped
    if event is not None:
        subscriber = getattr(hook, "func", None) or hook.name
        is_only_fired = type(args[2]).__name__ == "HookInput"  # Agents use its subclasses.
        obeyed = event.name in DENIABLE_EVENTS or (
            event.name in OPERATION_EVENTS and not is_only_fired
        )
        run = _subscribers.timed(event, wrapped, _verdict, subscriber=subscriber, enforced=obeyed)
    with holding(delivering, None):  # What the subscriber fires is an event of its own.
        return await run(namesakes.translating(hook), *args[1:], **kwargs)


def _verdict(result: Any, raised: BaseException | None) -> Verdict | None:
    if raised is not None:
        return None
    if result.success or (result.exit_code is not None and result.output.is_denied()):
        return Verdict(result.output.decision, reason_of(result))
    timed_out = "timed out after" in str(result.error)
    return Verdict("timeout" if timed_out else "error", error=Failed(result.error))


def _event(kind: Any) -> LibraryEvent:
    return LibraryEvent(str(getattr(kind, "value", kind)), "praisonai")


def _has_hooks(wrapped: Any, registry: Any, args: Any, kwargs: Any) -> Any:
    """PraisonAI skips an event that has no subscribers, so we tell it that there are some.

    We say that only to its own call sites: the program must still get the true answer.
    """
    found = wrapped(*args, **kwargs)
    if found or not args:
        return found
    event, (module, _) = _event(args[0]), caller()
    is_call_site = module.startswith("praisonai") and not module.endswith((".registry", ".manager"))
    return is_call_site and event.name not in OPERATION_EVENTS and event.is_wanted()


class _EmptyButTrue(list[Any]):
    """Gets `fire_hook` past its test for subscribers, without giving it one to call."""

    def __bool__(self) -> bool:
        return True


def _get_hooks(wrapped: Any, registry: Any, args: Any, kwargs: Any) -> Any:
    found = wrapped(*args, **kwargs)
    if found or delivering.get() is not None or caller()[1] != "fire_hook":
        return found
    return _EmptyButTrue() if args and _event(args[0]).is_wanted() else found


_RUNNER = "praisonaiagents.hooks.runner:HookRunner"
_REGISTRY = "praisonaiagents.hooks.registry:HookRegistry"
SEAMS = [
    *seams(_RUNNER, execute=_execute, execute_sync=_execute_sync, _execute_single=_execute_single),
    *seams(_REGISTRY, has_hooks=_has_hooks, get_hooks=_get_hooks),
]
