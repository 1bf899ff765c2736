"""PraisonAI's own hook system: spans for its subscribers, and its other events for ours.

We never register as its subscriber: it denies a call for which a hook is still busy with another.
"""

import sys
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from typing import Any

from otelhooks.integrations.agents.praisonai.agents import AgentCall
from otelhooks.kit import (
    Decision,
    Failed,
    HookDenied,
    LibraryEvent,
    Private,
    Seam,
    Verdict,
    arguments_of,
    fields_of,
    holding,
    run_now,
    seams,
)

_OF_OPERATIONS = {
    f"{end}_{kind}" for end in ("before", "after") for kind in ("agent", "llm", "tool")
}
"""Our subscribers hear these from the operations, so here we only time PraisonAI's."""
_GATES = {"before_tool_definitions", "message_received", "message_sending"}
"""The other events on which PraisonAI obeys a denial."""

delivering: ContextVar[LibraryEvent | None] = ContextVar("otelhooks.praisonai.event", default=None)
"""The event for which PraisonAI is calling its subscribers. Ours have been told, or will be."""

announced_jobs: dict[object, Callable[[], Any]] = {}
"""Jobs whose end we have lately announced, each with a way into its trace."""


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


async def _relay(theirs: Callable[[], Awaitable[Any]], asked: dict[str, Any], awaited: bool) -> Any:
    """Around PraisonAI's run of its subscribers for one event, which returns their results."""
    kind, given = asked["event"].value, asked["input_data"]
    outer = delivering.get()
    if outer is not None and outer.name == LibraryEvent.name_for(kind, "praisonai"):
        return await theirs()  # `execute_sync` calls `execute`.
    listened_to = kind in _GATES or has_subscribers(kind)
    event = LibraryEvent(
        kind, "praisonai", _fields(given), target=asked.get("target"), has_subscribers=listened_to
    )
    if event.name in _GATES:
        return await _ask(event, theirs, asked, awaited)
    job_id = getattr(given, "job_id", "") if event.name == "job_completed" else None
    if event.name in _OF_OPERATIONS or job_id in announced_jobs:
        with announced_jobs.get(job_id, nullcontext)():
            return await _only_time(event, theirs)
    await event.tell(awaited=awaited)
    with holding(delivering, event):
        return await theirs()


async def _only_time(event: LibraryEvent, theirs: Callable[[], Awaitable[Any]]) -> Any:
    """For an event that an operation or a job announces. Their denial stops that operation."""
    with holding(delivering, event):
        results = await theirs()
    if (denial := _denial(results)) is not None and (call := AgentCall.current()):
        call.stopped_by = HookDenied(denial)
    return results


async def _ask(
    event: LibraryEvent, theirs: Callable[[], Awaitable[Any]], asked: dict[str, Any], awaited: bool
) -> list[Any]:
    """Their results and then our hooks' answer, in both forms in which PraisonAI reads one."""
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
    return {key: value for key, value in fields_of(given).items() if value is not None}


def _denial(results: list[Any]) -> Decision | None:
    denials = (r for r in results if r.output is not None and r.output.is_denied())
    result = next(denials, None)
    return result and Decision(result.output.decision, None, _reason(result), result.hook_name)


def _reason(result: Any) -> str | None:
    """For a hook that crashed, PraisonAI puts the exception's message in the reason."""
    reason: str | None = result.output.reason
    return reason if result.success else Private(reason, "the hook failed")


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
        obeyed = event.name in _OF_OPERATIONS | _GATES
        run = event.timed(wrapped, _verdict, subscriber=subscriber, enforced=obeyed)
    with holding(delivering, None):  # What the subscriber fires is an event of its own.
        return await run(*args, **kwargs)


def _verdict(result: Any, raised: BaseException | None) -> Verdict | None:
    if raised is not None:
        return None
    if result.success or (result.exit_code is not None and result.output.is_denied()):
        return Verdict(result.output.decision, _reason(result))
    timed_out = "timed out after" in str(result.error)
    return Verdict("timeout" if timed_out else "error", error=Failed(result.error))


# PraisonAI skips an event that has no subscribers, so we tell it that there are some. We say that
# only to its own call sites: the program must still get the true answer.


def _is_wanted(kind: Any) -> bool:
    event = LibraryEvent(str(getattr(kind, "value", kind)), "praisonai")
    return event.name not in _OF_OPERATIONS and event.is_wanted()


def _caller() -> tuple[str, str]:
    """The module and the function that called the wrapped method."""
    frame: Any = sys._getframe(2)
    while frame.f_globals.get("__name__", "").startswith("wrapt"):
        frame = frame.f_back
    return frame.f_globals.get("__name__", ""), frame.f_code.co_name


def _has_hooks(wrapped: Any, registry: Any, args: Any, kwargs: Any) -> Any:
    if found := wrapped(*args, **kwargs):
        return found
    module, _ = _caller()
    is_call_site = module.startswith("praisonai") and not module.endswith((".registry", ".manager"))
    return bool(is_call_site and args and _is_wanted(args[0]))


class _EmptyButTrue(list[Any]):
    """Gets `fire_hook` past its test for subscribers, without giving it one to call."""

    def __bool__(self) -> bool:
        return True


def _get_hooks(wrapped: Any, registry: Any, args: Any, kwargs: Any) -> Any:
    found = wrapped(*args, **kwargs)
    if found or delivering.get() is not None or _caller()[1] != "fire_hook":
        return found
    return _EmptyButTrue() if args and _is_wanted(args[0]) else found


SEAMS: list[Seam] = [
    *seams(
        "praisonaiagents.hooks.runner:HookRunner",
        execute=_execute,
        execute_sync=_execute_sync,
        _execute_single=_execute_single,
    ),
    *seams(
        "praisonaiagents.hooks.registry:HookRegistry", has_hooks=_has_hooks, get_hooks=_get_hooks
    ),
]
