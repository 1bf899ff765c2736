"""`operation`: one piece of an agent's work, with hooks at both ends and an end for every start."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any, Literal, NamedTuple, Self

from otelhooks.core import events, payloads, probes
from otelhooks.core.agent_payloads import token_counts
from otelhooks.core.decisions import Question, settle
from otelhooks.core.dispatch import run_now
from otelhooks.core.emission import PROGRAM
from otelhooks.core.pipeline import Afterwards, tell
from otelhooks.core.probes import Outcome
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.results import Decision, HookDenied, StepAbortError
from otelhooks.operations import current

Kind = Literal["agent", "llm", "tool", "step", "job"]


class _Events(NamedTuple):
    before: str
    after: str
    name_field: str


_KINDS: dict[str, _Events] = {
    "agent": _Events("before_agent", "after_agent", "agent_name"),
    "llm": _Events("before_llm", "after_llm", "model"),
    "tool": _Events("before_tool", "after_tool", "tool_name"),
    "step": _Events("agent.step_intro", "agent.step_leave", "step_name"),
    "job": _Events("job_started", "job_completed", "job_name"),
}
_IDS = ("run_id", "call_id", "agent_name", "session_id")
_CALLS = ("tool", "llm")


def operation(kind: Kind, /, *, registry: HookRegistry | None = None, **fields: Any) -> "Operation":
    """A sync or async context manager for an agent's run, a model or tool call, a step or a job.

    `fields` are its payload; `name` stands for its `agent_name`, `model`, `tool_name` and so on.
    Entering or leaving raises `HookDenied` if the hooks deny or block.
    """
    if kind not in _KINDS:
        raise ValueError(f"An operation is one of {', '.join(_KINDS)}, not {kind!r}")
    if "name" in fields:
        fields.setdefault(_KINDS[kind].name_field, fields.pop("name"))
    return Operation(kind, fields, registry or default)


class Operation:
    """What `operation` returns.

    `data` is the payload as the hooks left it: the before-hooks inside the block, and the
    after-hooks once it has ended.
    """

    data: Any
    _scope: current.Scope
    _final = False
    """Whether the result is already out, so that the after-hooks can no longer withhold it."""
    _silent = False
    _spanless = False
    _flaw: BaseException | None = None
    """What was wrong with a result that goes on to the after-hooks all the same."""

    def __init__(
        self, kind: str, fields: Mapping[str, Any], registry: HookRegistry, source: str = PROGRAM
    ) -> None:
        self._kind = kind
        self._events = _KINDS[kind]
        self._fields = payloads.canonical(events.payload_class(self._events.before), fields)
        self._results: dict[str, Any] = {}
        self._registry = registry
        self._source = source

    def set(self, **results: Any) -> None:
        """Add to what the after-hooks and the span get: `result`, `response`, `usage`, ..."""
        self._results |= payloads.canonical(events.payload_class(self._events.after), results)

    def __enter__(self) -> Self:
        run_now(self._begin(awaited=False))
        return self._hold(sys._getframe(1))

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._release()
        run_now(self._end(error, awaited=False))

    async def __aenter__(self) -> Self:
        await self._begin(awaited=True)
        return self._hold(sys._getframe(1))

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._release()
        await self._end(error, awaited=True)

    def _hold(self, frame: FrameType) -> Self:
        self._release: Callable[[], None] = self._scope.lend(current.within(frame))
        return self

    def _open(self) -> None:
        """Start the span and the ids, without asking anyone."""
        if hasattr(self, "_scope"):
            raise RuntimeError("An operation can be entered only once")
        offers_call_id = self._kind not in _CALLS and bool(self._fields.get("call_id"))
        fields = self._fields = _with_ids(self._kind, self._fields)
        probe = probes.active
        work = (
            probe.work(self._kind, fields, self._source) if probe and not self._spanless else None
        )
        ids = {name: fields[name] for name in _IDS if fields.get(name)}
        self._scope = current.Scope(self._kind, ids, work, self._source)
        self._scope.offers_call_id, self._scope.owner = offers_call_id, self
        self._started = time.perf_counter()

    async def _begin(self, awaited: bool) -> None:
        self._open()
        if self._silent:
            return
        try:
            await self._ask(self._events.before, self._fields, awaited)
        except BaseException as error:
            await self._end(error, awaited)
            raise
        self._started = time.perf_counter()

    async def _end(self, error: BaseException | None, awaited: bool) -> None:
        """Only the first call counts."""
        if self._scope.ended:
            return
        self._scope.ended = True
        duration_ms = round((time.perf_counter() - self._started) * 1000, 3)
        self._fields |= {**self._results, "duration_ms": duration_ms}
        if self._kind == "llm":
            self._fields = {**token_counts(self._fields.get("usage")), **self._fields}
        try:
            if error is None and not self._silent:
                await self._succeed(awaited)
            elif error is not None and not self._silent:
                # Code that is being cancelled or closed must not be made to wait.
                await self._fail(error, awaited and isinstance(error, Exception))
        except BaseException as raised:
            error = raised
            raise
        finally:
            if self._scope.work is not None:
                error = error or self._flaw
                self._scope.work.end(_outcome(error), {**self._fields, "error": error})

    async def _succeed(self, awaited: bool) -> None:
        fields = {**self._fields, **({"status": "completed"} if self._kind == "job" else {})}
        if self._final:
            await self._tell(self._events.after, fields, awaited)
        else:
            try:
                await self._ask(self._events.after, fields, awaited)
            except BaseException as error:
                if self._question.decision is None:  # Cut short, before observers heard of an end.
                    await self._fail(error, awaited=False)
                raise
        if self._kind == "agent":
            said = {"message": self._fields.get("prompt"), "response": self._fields.get("response")}
            await self._tell("interaction", said, awaited)

    async def _fail(self, error: BaseException, awaited: bool) -> None:
        status = {"error": "failed", "cancelled": "cancelled"}.get(_outcome(error), "denied")
        fields = {**self._fields, "status": status, "error_type": type(error).__qualname__}
        if self._kind == "job":
            fields["status"] = self._fields["status"] = status.replace("denied", "cancelled")
            await self._tell("job_completed", {**fields, "error": str(error)}, awaited)
            return
        fields |= {"error": error, "operation": self._kind}
        if self._kind == "tool":
            await self._tell("agent.tool_error", fields, awaited)
        await self._tell("on_error", fields, awaited)

    async def _ask(self, event: str, fields: Mapping[str, Any], awaited: bool) -> None:
        decision = await self._decide(event, fields, awaited)
        self._keep(decision.data)
        if not decision:
            raise HookDenied(decision) from decision.error

    async def _decide(self, event: str, fields: Mapping[str, Any], awaited: bool) -> Decision:
        with self._scope.entered():
            question = self._question = Question(event, fields, self._target(), self._source)
            question.awaited = awaited
            return await settle(question, self._registry)

    async def _tell(self, event: str, fields: Mapping[str, Any], awaited: bool) -> None:
        with self._scope.entered():
            fact = Afterwards(event, fields, self._target(), self._source)
            fact.awaited = awaited
            await tell(fact, self._registry)

    def _keep(self, payload: Any) -> None:
        self.data, self._fields = payload, payloads.given(payload)

    def _target(self) -> str | None:
        return self._fields.get(self._events.name_field) or None


def _with_ids(kind: str, given: Mapping[str, Any]) -> dict[str, Any]:
    outer = current.current()
    ids = dict(outer.ids) if outer else {}
    if kind == "agent" and "run_id" in ids:
        ids["parent_run_id"] = ids.pop("run_id")
    if kind == "agent" or (kind in _CALLS and outer and not outer.offers_call_id):
        ids.pop("call_id", None)
    for name in ("run_id", *(["call_id"] if kind in _CALLS else [])):
        ids.setdefault(name, _new_id())
    if kind == "job":
        ids |= {"job_id": _new_id(), "status": "running"}
    return {**ids, **{k: v for k, v in given.items() if v is not None or k not in ids}}


def _new_id() -> str:
    return os.urandom(8).hex()  # Not `random`: a program may have seeded that.


def _outcome(error: BaseException | None) -> Outcome:
    if error is None:
        return "allow"
    if isinstance(error, HookDenied):
        return error.decision.decision
    if isinstance(error, StepAbortError):
        return "deny"
    return "error" if isinstance(error, Exception) else "cancelled"
