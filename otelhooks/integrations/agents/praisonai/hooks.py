"""PraisonAI's own hook system: spans for its subscribers, and its other events for ours.

We never register as its subscriber: it denies a call for which a hook is still busy with another.
"""

import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from typing import Any

from otelhooks.core import events, payloads, probes
from otelhooks.core.decisions import Question, settle
from otelhooks.core.dispatch import run_now
from otelhooks.core.emission import Emission
from otelhooks.core.pipeline import Afterwards, tell
from otelhooks.core.registry import default
from otelhooks.core.results import Decision, HookDenied
from otelhooks.core.subscriptions import Subscriber
from otelhooks.core.text import Private
from otelhooks.integrations.agents.praisonai.agents import Call
from otelhooks.patching.buses.subscribers import timed
from otelhooks.patching.introspect import arguments_of
from otelhooks.patching.library_call import Failed
from otelhooks.patching.seams import Seam, seams

_OF_OPERATIONS = {
    f"{end}_{kind}" for end in ("before", "after") for kind in ("agent", "llm", "tool")
}
_ENFORCED = ("before_tool_definitions", "message_received", "message_sending")

_running: ContextVar[Emission | None] = ContextVar("otelhooks.praisonai.event", default=None)
"""The event for which PraisonAI is calling its subscribers. Ours have been told, or will be."""

announced_jobs: dict[str, Callable[[], Any]] = {}
"""Jobs whose end we have lately announced, each with a way into its trace."""


class Heard(Emission):
    """For the spans of its subscribers, whose denials are PraisonAI's to enforce."""

    heard_elsewhere = True

    def enforces(self) -> bool:
        return self.name in _OF_OPERATIONS or self.name in _ENFORCED


@contextmanager
def about(emission: Emission | None) -> Iterator[None]:
    token = _running.set(emission)
    try:
        yield
    finally:
        _running.reset(token)


def has_subscribers(event: str) -> bool:
    module = sys.modules.get("praisonaiagents.hooks.registry")
    member = module and getattr(module.HookEvent, event.upper(), None)
    return bool(module and member and module.get_default_registry().has_hooks(member))


def can_fire() -> bool:
    """False for the releases in which no store or manager announces anything."""
    return hasattr(import_module("praisonaiagents.hooks.registry"), "fire_hook")


def forward(emission: Emission) -> None:
    """Give PraisonAI's subscribers a board or job event that it does not announce itself."""
    if not has_subscribers(emission.name):
        return
    from praisonaiagents import hooks
    from praisonaiagents.hooks.events import JobCompletedInput
    from praisonaiagents.hooks.types import KanbanHookInput

    with about(emission):
        if can_fire():
            hooks.fire_hook(emission.name, dict(emission.data))
            return
        is_job = emission.name == "job_completed"
        cls = JobCompletedInput if is_job else KanbanHookInput
        emission.build_payload()
        given = emission.payload.to_dict()
        named = {k: given.pop(k) for k in cls.__dataclass_fields__ if k in given}
        runner = hooks.HookRunner(hooks.get_default_registry())
        runner.execute_sync(hooks.HookEvent(emission.name), cls(**named, extra=given))


class _Gate(Question):
    heard_elsewhere = True
    theirs: Callable[[], Awaitable[Any]]
    given: Any

    async def prepare(self) -> None:
        with about(self):
            self.their_results = await self.theirs()
        self.data = _fields(self.given)
        self.build_payload()
        if (denial := _denial(self.their_results)) is not None:
            self.stopped, self.decision = True, denial


async def _relay(theirs: Callable[[], Awaitable[Any]], asked: dict[str, Any], awaited: bool) -> Any:
    name, given = events.lookup(asked["event"].value), asked["input_data"]
    name = name or f"praisonai.{asked['event'].value}"
    running = _running.get()
    if running is not None and running.name == name:
        return await theirs()
    job = name == "job_completed" and announced_jobs.get(getattr(given, "job_id", ""))
    if name in _OF_OPERATIONS or job:
        with about(Heard(name, {})), job() if job else nullcontext():
            results = await theirs()
        if (denial := _denial(results)) is not None and (call := Call.current()):
            call.stopped_by = HookDenied(denial)
        return results
    if name in _ENFORCED:
        gate = _Gate(name, {}, asked.get("target"), "praisonai")
        gate.theirs, gate.given, gate.awaited = theirs, given, awaited
        decision = await settle(gate, default)
        return [*gate.their_results, *_ours(decision, gate, asked["event"])]
    fact = Afterwards(name, _fields(given), asked.get("target"), "praisonai")
    fact.awaited, fact.heard_elsewhere = awaited, has_subscribers(name)
    await tell(fact, default)
    with about(fact):
        return await theirs()


def _ours(decision: Decision, gate: _Gate, event: Any) -> list[Any]:
    """Our hooks' answer, in the two forms in which PraisonAI reads one."""
    from praisonaiagents.hooks.types import HookExecutionResult, HookResult

    changed = {
        k: new for k, v in gate.data.items() if (new := getattr(gate.payload, k, v)) is not v
    }
    if (decision and not changed) or _denial(gate.their_results) is not None:
        return []
    for key in changed.keys() & vars(gate.given).keys():
        setattr(gate.given, key, changed[key])
    said = HookResult(decision.decision, decision.reason, changed)
    return [HookExecutionResult("otelhooks", decision.by or "otelhooks", event, True, said)]


def _fields(given: Any) -> dict[str, Any]:
    return {key: value for key, value in payloads.given(given).items() if value is not None}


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
    emission, hook = _running.get(), args[0]
    if emission is None or probes.active is None:
        with about(None):
            return await wrapped(*args, **kwargs)
    function = getattr(hook, "func", None)
    subscriber = Subscriber.of(function) if function else Subscriber(hook.name, "command")
    with timed(emission, subscriber) as verdict, about(None):
        result = await wrapped(*args, **kwargs)
        if result.success or (result.exit_code is not None and result.output.is_denied()):
            verdict.outcome, verdict.reason = result.output.decision, _reason(result)
        else:
            timed_out = "timed out after" in str(result.error)
            verdict.outcome, verdict.error = (
                "timeout" if timed_out else "error",
                Failed(result.error),
            )
        return result


# Its call sites skip an event that has no subscribers. We answer only those, not the program.


def _is_wanted(event: Any) -> bool:
    name = events.lookup(getattr(event, "value", None))
    return name not in _OF_OPERATIONS and bool(probes.active or (name and default._route(name)))


def _caller() -> tuple[str, str]:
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


class _NoneButOurs(list[Any]):
    def __bool__(self) -> bool:
        return True


def _get_hooks(wrapped: Any, registry: Any, args: Any, kwargs: Any) -> Any:
    found = wrapped(*args, **kwargs)
    if found or _running.get() is not None or _caller()[1] != "fire_hook":
        return found
    return _NoneButOurs() if args and _is_wanted(args[0]) else found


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
