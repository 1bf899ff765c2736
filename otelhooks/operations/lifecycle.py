"""The steps of one operation: the before-hooks, and then one ending, whatever happens."""

import time
from collections.abc import Mapping
from contextvars import Context, copy_context
from typing import Any, NamedTuple, Self

from otelhooks.core import events, payloads, probes, tool_ledger
from otelhooks.core.context import put_back
from otelhooks.core.dispatch import run_now
from otelhooks.core.emission import NOTICE, PROGRAM, QUESTION, Emission, Policy, run_ids
from otelhooks.core.ids import random_id
from otelhooks.core.interrupts import is_interrupt
from otelhooks.core.pipeline import decision_on, process
from otelhooks.core.probes import NAME_FIELDS, Outcome
from otelhooks.core.registry import HookRegistry
from otelhooks.core.results import Decision, HookDenied, StepAbortError
from otelhooks.core.text import message_of
from otelhooks.core.usage import token_counts
from otelhooks.core.values import copied, differs
from otelhooks.operations import current
from otelhooks.operations.nested_seams import CallInProgress

_EVENTS = {
    "agent": ("before_agent", "after_agent"),
    "llm": ("before_llm", "after_llm"),
    "tool": ("before_tool", "after_tool"),
    "step": ("agent.step_intro", "agent.step_leave"),
    "job": ("job_started", "job_completed"),
}
_IDS = ("run_id", "call_id", "agent_name", "session_id")
_CALLS = ("tool", "llm")


class Ending(NamedTuple):
    """How an operation ends."""

    outcome: Outcome = "allow"
    error: BaseException | None = None
    has_result: bool = True
    """Whether the after-hooks are asked. They are about a result that reports a failure, too."""

    @classmethod
    def of(cls, error: BaseException | None, control_flow: Mapping[str, Outcome] = {}) -> Self:
        """The ending of code that has raised `error`, or that has returned if that is None."""
        if error is None:
            return cls()
        return cls(meaning_of(error, control_flow) or _outcome_of(error), error, has_result=False)


class Lifecycle:
    """One operation's span, ids and events. `with operation` and a wrapped call both drive this.

    Its coroutines suspend only when told that they are `awaited`.
    """

    data: Any
    """The payload as the latest hooks left it."""
    scope: current.Scope
    _ends_at: int | None = None
    _given: dict[str, Any] | None = None
    """A guarded tool's call, before any guard has changed it or we have given it an id."""

    def __init__(
        self,
        kind: str,
        fields: Mapping[str, Any],
        registry: HookRegistry,
        source: str = PROGRAM,
        *,
        has_hooks: bool = True,
        has_span: bool = True,
        only_guards: bool = False,
        owner: object = None,
    ) -> None:
        """Code inside the operation can find `owner` on the current scope.

        With `only_guards`, observers and the backend hear of this call in some other way.
        """
        self._kind = kind
        self._before, self._after = _EVENTS[kind]
        self.fields = payloads.canonical(events.payload_class(self._before), fields)
        self.results: dict[str, Any] = {}
        self._registry = registry
        self._source = source
        self._has_hooks, self._has_span = has_hooks, has_span
        self._only_guards = only_guards
        self._owner = owner
        self._part_of: CallInProgress | None = None

    def set(self, results: Mapping[str, Any]) -> None:
        self.results |= payloads.canonical(events.payload_class(self._after), results)

    def is_open(self) -> bool:
        """Whether it has begun, and not ended."""
        return hasattr(self, "scope") and not self.scope.ended

    def rename(self, **ids: str) -> None:
        """Give other ids to whatever happens inside it from now on."""
        self.scope.ids = {**self.scope.ids, **ids}

    async def begin(self, awaited: bool, asks: bool = True) -> None:
        """Start the span and ask the before-hooks. If they deny, end and raise `HookDenied`."""
        if self._kind == "tool" and self._has_hooks and self._is_allowed_already():
            asks = False
        self._open()
        if asks and self._kind == "llm" and self._part_of and self._only_guards:
            is_guarded = self._registry.table.guards(self._before)
            asks = bool(is_guarded) and not self._part_of.has_allowed(self.fields)
        before = copy_context()
        try:
            if self._has_hooks and asks:
                self._obey(await self.ask(self._before, self.fields, awaited))
            else:
                self._take_as_given(self._before)
        except BaseException as error:
            self.recover(error, before)
            await self.end(Ending.of(error), awaited)
            raise
        if self._kind in _CALLS:
            self.scope.call = CallInProgress(self._kind, self.fields, self._source, self._registry)
        self._started = time.perf_counter()

    async def begin_in_the_past(self, since: int, until: int) -> None:
        """Begin an operation that already ran, between two `time_ns`. Hooks can't deny it."""
        self._open(since)
        await self._tell(self._before, self.fields, awaited=True)
        self._started, self._ends_at = time.perf_counter() - (until - since) / 1e9, until

    async def end(self, ending: Ending, awaited: bool, is_late: bool = False) -> None:
        """Ask the after-hooks or announce the error, and end the span. Only the first call counts.

        If it `is_late`, the caller has the result already, so the hooks can't withhold it.
        """
        if self.scope.ended:
            return
        before = copy_context()
        try:
            self.scope.ended = True
            self._gather_results()
            if not self._has_hooks:
                self._take_as_given(self._after)
            elif ending.has_result:
                await self._succeed(awaited, is_late)
            elif ending.outcome == "ask" and self._given is not None:
                # The call has paused for a person. When it resumes, it is still the same call.
                arguments = [(self._given.get("tool_input"), self.data.tool_input)]
                tool_ledger.allow(self._given, arguments, self._registry.table.route(self._before))
            elif ending.outcome not in ("allow", "ask") and not self._only_guards:
                # Code that is being cancelled or closed must not be made to wait.
                await self._fail(ending, awaited and isinstance(ending.error, Exception))
        except BaseException as raised:
            ending = Ending.of(raised)
            self.recover(raised, before)
            raise
        finally:
            self._close(ending)

    def recover(self, error: BaseException, before: Context) -> None:
        """If `error` is an interrupt, finish whatever step it has cut short.

        Call it on the way out to the program, with a copy of the context from the way in.
        """
        if is_interrupt(error):
            put_back(before)
            if hasattr(self, "scope"):
                run_now(self.end(Ending.of(error), awaited=False))
                self._close(Ending.of(error))

    def _close(self, ending: Ending) -> None:
        if (work := self.scope.work) is not None:
            work.end(ending.outcome, {**self.fields, "error": ending.error}, self._ends_at)
        # A task that the operation started may keep the scope, but must not keep the arguments.
        self.scope.owner = self.scope.call = self.scope.outer = self._owner = None

    async def ask(self, event: str, fields: Mapping[str, Any], awaited: bool) -> Decision:
        with self.scope.entered():
            question = self._emission(event, fields, QUESTION, awaited)
            return await decision_on(question, self._registry)

    async def tell_observers(self, awaited: bool) -> None:
        """Announce the start of an operation whose guards were asked before it began."""
        if self._has_hooks and not self._only_guards:
            with self.scope.entered():
                policy = NOTICE._replace(skips_guards=True)
                notice = self._emission(self._before, self.fields, policy, awaited)
                await process(notice, self._registry)

    async def ask_guards_alone(self, awaited: bool) -> None:
        """Ask the before-guards, and begin no operation. If they deny, raise `HookDenied`."""
        policy = QUESTION._replace(skips_observers=True)
        question = self._emission(self._before, self.fields, policy, awaited)
        decision = await decision_on(question, self._registry)
        self.data = decision.data
        if not decision:
            raise HookDenied(decision) from decision.error

    async def ask_guards_again(self, changes: Mapping[str, Any], awaited: bool) -> Any:
        """Put a further part of the result to the after-guards, and return their payload.

        If they deny, end and raise `HookDenied`.
        """
        policy = QUESTION._replace(skips_observers=True)
        with self.scope.entered():
            question = self._emission(self._after, {**self.fields, **changes}, policy, awaited)
            decision = await decision_on(question, self._registry)
        if not decision:
            await self.end(Ending.of(denial := HookDenied(decision)), awaited)
            raise denial from decision.error
        return decision.data

    def _is_allowed_already(self) -> bool:
        """Whether the guards allowed this call at the model's answer, or before it paused."""
        route = self._registry.table.route(self._before)
        if not (route or self._registry.table.route(self._after)):
            return False
        self._given = copied({**run_ids(), "call_id": None, **self.fields})
        allowed = tool_ledger.take_allowed(self._given, route)
        if allowed is not None and differs(allowed, self._given.get("tool_input")):
            self.fields["tool_input"] = allowed
        return allowed is not None

    def _open(self, at: int | None = None) -> None:
        if hasattr(self, "scope"):
            raise RuntimeError("An operation can be entered only once")
        outer = current.scope()
        if outer and outer.call and outer.call.is_the_same(self._kind, self.fields, self._source):
            self._part_of = outer.call
            if outer.call.registry is self._registry:
                self._only_guards = self._kind == "llm"
                self._has_hooks &= self._only_guards
            self.fields["call_id"] = outer.ids["call_id"]
        offers_call_id = self._kind not in _CALLS and bool(self.fields.get("call_id"))
        fields = self.fields = _with_ids(self._kind, self.fields)
        work = None
        if (probe := probes.active) and not self._part_of:
            work = probe.work(self._kind, fields, self._source, has_span=self._has_span, at=at)
        ids = {name: fields[name] for name in _IDS if fields.get(name)}
        self._started = time.perf_counter()
        self.scope = current.Scope(ids, work, self._owner, offers_call_id)

    def _take_as_given(self, event: str) -> None:
        """Build the payload from the call's own fields, without asking any hook."""
        shape = events.SHAPES.get(event) or events.shape_of(event)
        self.data = shape.build(self.fields, time.time_ns())

    def _gather_results(self) -> None:
        duration_ms = round((time.perf_counter() - self._started) * 1000, 3)
        self.fields |= {**self.results, "duration_ms": duration_ms}
        if self._kind != "llm":
            return
        self.fields = {**token_counts(self.fields.get("usage")), **self.fields}
        if (inside := self.scope.call) is not None:
            self.fields |= {k: v for k, v in inside.details.items() if not self.fields.get(k)}
            # The outer call may have made several requests, and know the tokens of only the last.
            self.fields |= {k: max(n, self.fields.get(k) or 0) for k, n in inside.tokens.items()}
        if self._part_of is not None:
            self._part_of.take_in(self.fields)

    async def _succeed(self, awaited: bool, is_late: bool) -> None:
        fields = {**self.fields, **({"status": "completed"} if self._kind == "job" else {})}
        if is_late:
            await self._tell(self._after, fields, awaited)
        else:
            self._obey(await self._ask_after_hooks(fields, awaited))
        if self._kind == "llm" and self._only_guards and self._part_of is not None:
            self._part_of.responses.append(self.fields.get("response"))
        if self._kind == "agent":
            said = {"message": self.fields.get("prompt"), "response": self.fields.get("response")}
            await self._tell("interaction", said, awaited)

    async def _ask_after_hooks(self, fields: Mapping[str, Any], awaited: bool) -> Decision:
        policy, inside = QUESTION, self.scope.call
        if inside is not None and inside.has_judged(fields.get("response")):
            policy = QUESTION._replace(skips_guards=True)
        with self.scope.entered():
            question = self._emission(self._after, fields, policy, awaited)
            try:
                return await decision_on(question, self._registry)
            except BaseException as error:
                if question.decision is None:  # Cancelled before the observers heard of an end.
                    await self._fail(Ending.of(error), awaited=False)
                raise

    async def _fail(self, ending: Ending, awaited: bool) -> None:
        error = ending.error
        assert error is not None
        status = {"error": "failed", "cancelled": "cancelled"}.get(ending.outcome, "denied")
        fields = {**self.fields, "status": status, "error_type": type(error).__qualname__}
        if self._kind == "job":
            fields["status"] = self.fields["status"] = status.replace("denied", "cancelled")
            await self._tell("job_completed", {**fields, "error": message_of(error)}, awaited)
            return
        fields |= {"error": error, "operation": self._kind}
        if self._kind == "tool":
            await self._tell("agent.tool_error", fields, awaited)
        await self._tell("on_error", fields, awaited)

    async def _tell(self, event: str, fields: Mapping[str, Any], awaited: bool) -> None:
        with self.scope.entered():
            await process(self._emission(event, fields, NOTICE, awaited), self._registry)

    def _obey(self, decision: Decision) -> None:
        self.data, self.fields = decision.data, payloads.fields_of(decision.data)
        if not decision:
            raise HookDenied(decision) from decision.error

    def _emission(
        self, event: str, fields: Mapping[str, Any], policy: Policy, awaited: bool
    ) -> Emission:
        """Make an event of this operation.

        Call it inside the scope, which gives the event its ids.
        """
        target = self.fields.get(NAME_FIELDS[self._kind]) or None
        if self._only_guards:
            policy = policy._replace(skips_observers=True)
        return Emission(event, fields, policy, target, self._source, awaited=awaited)


def _with_ids(kind: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, with the ids that it inherits from the outer operation or starts anew."""
    outer = current.scope()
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
    return f"{random_id(64):016x}"


def meaning_of(error: BaseException | None, control_flow: Mapping[str, Outcome]) -> Outcome | None:
    """The outcome that `control_flow` gives to `error`, if any.

    It goes by the name of the error's class or of a base, so that the library need not be imported.
    A name may come with its module: `http.client` has an HTTPException too, which is an error.
    """
    classes = type(error).__mro__
    names = [f"{cls.__module__}.{cls.__name__}" for cls in classes]
    names += [cls.__name__ for cls in classes]
    return next((control_flow[name] for name in names if name in control_flow), None)


def _outcome_of(error: BaseException) -> Outcome:
    if isinstance(error, HookDenied):
        return error.decision.decision
    if isinstance(error, StepAbortError):
        return "deny"
    return "error" if isinstance(error, Exception) else "cancelled"


events.load_agent_payloads()  # The first operation may be where nothing can be imported.
