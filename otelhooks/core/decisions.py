"""`decide`: may it happen? The hooks answer, then the approver, and then observers are told."""

from asyncio import _get_running_loop
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from otelhooks.core import events, payloads, probes
from otelhooks.core.dispatch import Wait, dispatch, on_a_new_loop, on_this_loop, run_now
from otelhooks.core.emission import Emission, Ending, HookTimeout, warn_unenforced
from otelhooks.core.firing import MAX_DEPTH, too_deep
from otelhooks.core.pipeline import inform
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.results import Decision, HookResult
from otelhooks.core.subscriptions import Subscriber, Subscription, check_timeout
from otelhooks.core.text import Private, refusal

Approver = Callable[[Decision], bool | HookResult | Awaitable[bool | HookResult]]

APPROVER = "approver"
"""The id of the approver's subscription."""


def decide(
    event: str,
    data: Mapping[str, Any] | None = None,
    *,
    target: str | None = None,
    registry: HookRegistry | None = None,
) -> Decision:
    """Ask the hooks whether something may happen. One that raises or times out denies.

    On a running event loop an async hook can't be waited for, and denies: use `adecide` there.
    """
    return run_now(settle(_question(event, data, target), registry or default))


async def adecide(
    event: str,
    data: Mapping[str, Any] | None = None,
    *,
    target: str | None = None,
    registry: HookRegistry | None = None,
) -> Decision:
    """`decide`, awaiting async hooks on the running loop."""
    question = _question(event, data, target)
    question.awaited = True
    return await settle(question, registry or default)


def set_approver(
    approver: Approver | None, *, registry: HookRegistry | None = None, timeout: float | None = None
) -> None:
    """Have `approver` answer hooks that ask. With none, an ask is a denial.

    It gets a `Decision` whose `reason` is the question. Only True or `HookResult.allow()` approves.
    """
    if approver is not None and not callable(approver):
        raise TypeError(f"An approver must be callable, and {approver!r} is not")
    check_timeout(approver, timeout)
    (registry or default)._approver = approver and Subscription(
        APPROVER,
        "*",
        approver,
        Subscriber.of(approver)._replace(is_approver=True),
        0,
        timeout=timeout,
    )


class _NeedsLoop(RuntimeError):
    pass


class Question(Emission):
    """An event whose emitter will do as the hooks say."""

    decides = True
    asks: tuple[Decision, ...] = ()

    def enforces(self) -> bool:
        return True

    def fails_closed(self, hook: Subscription) -> bool:
        return not hook.fail_open

    async def prepare(self) -> None:
        """Runs in the event's trace, before the hooks. A library's own subscribers go here."""
        self.build_payload()

    def is_cancelled(self) -> bool:
        # Not through `extra`: a `cancel` there is the emitter's data, not a hook's answer.
        state = getattr(self.payload, "__dict__", None)
        return bool(
            getattr(self.payload, "cancel", False) if state is None else state.get("cancel")
        )

    def answered(self, hook: Subscription, answer: object) -> HookResult:
        if hook.id == APPROVER and not (answer is True or isinstance(answer, HookResult)):
            answer = HookResult.deny(refusal("Not approved", self.asks[0].reason))
        if self.read(answer) is None:
            kind = type(answer).__name__
            raise TypeError(f"A hook returns None, True, False or a HookResult, not {kind}")
        return super().answered(hook, answer)

    def take(self, hook: Subscription, result: HookResult) -> None:
        super().take(hook, result)
        said = Decision(result.decision, self.payload, result.reason, hook.subscriber.name)
        if result.is_denied():
            self.decision = said
        elif result.decision == "ask" and hook.id == APPROVER:
            self.refuse(hook.subscriber.name, "The approver asked in turn")
        elif result.decision == "ask":
            self.asks += (replace(said, reason=Private(said.reason)),)

    def failed(self, subscription: Subscription, error: BaseException) -> Ending:
        ending = super().failed(subscription, error)
        if self.stopped or subscription.observe:
            return ending
        name = subscription.subscriber.name
        if isinstance(error, _NeedsLoop | HookTimeout):
            reason = str(error)
        else:  # Not its message: reasons are exported, and shown to models.
            reason = f"it raised {type(error).__name__}"
        if self.fails_closed(subscription) or isinstance(error, _NeedsLoop):
            self.refuse(name, f"{name} failed: {reason}", error)
        return ending

    def refuse(self, by: str | None, reason: str, error: BaseException | None = None) -> None:
        self.stopped = True
        self.decision = Decision("deny", self.payload, reason, by, error)


async def settle(question: Question, registry: HookRegistry) -> Decision:
    question.attentive = True
    if too_deep(question):
        question.build_payload()
        reason = f"Subscribers nested events more than {MAX_DEPTH} deep"
        question.refuse("otelhooks", reason)
        return _conclude(question)
    route = registry._route(question.name)
    probe = probes.active
    if probe is not None:
        probe.open(question, bool(route))
    try:
        try:
            await question.prepare()
            await _consult(question, [s for s in route if not s.observe], registry._approver)
            decision = _conclude(question)
        finally:
            if probe is not None:
                question.build_payload()
                question.data = payloads.given(question.payload)
                probe.export(question)
        await inform(question, [s for s in route if s.observe])
        return decision
    finally:
        if probe is not None:
            probe.close(question)


async def _consult(
    question: Question, hooks: list[Subscription], approver: Subscription | None
) -> None:
    wait: Wait = on_a_new_loop
    if _get_running_loop() is not None:
        wait = on_this_loop if question.awaited else _refuse_to_wait
    await dispatch(question, hooks, wait)
    while question.asks and not question.stopped:
        ask = question.asks[0]
        if approver is None:
            question.refuse(ask.by, refusal("No approver is set to answer", ask.reason))
            return
        await dispatch(question, [_asking(approver, ask)], wait)
        question.asks = question.asks[1:]
        if not (question.asks or question.stopped):
            question.decision = replace(ask, decision="allow", by=approver.subscriber.name)


def _asking(approver: Subscription, ask: Decision) -> Subscription:
    return replace(approver, callback=lambda _: approver.callback(ask))


def _conclude(question: Question) -> Decision:
    if question.decision is None:
        question.decision = Decision("allow", question.payload)
    elif question.stopped and not question.enforces():
        warn_unenforced(str(question.decision.by), question.name)
    elif question.stopped and hasattr(type(question.payload), "cancel"):
        question.payload.cancel = True
    return question.decision


async def _refuse_to_wait(awaitable: Awaitable[object], _: Subscription) -> None:
    getattr(awaitable, "close", lambda: None)()
    raise _NeedsLoop(
        "it is async, and sync code can't wait for it on a running event loop; "
        "use adecide, async with operation or an async tool"
    )


def _question(event: str, data: Mapping[str, Any] | None, target: str | None) -> Question:
    name = events.require(event)
    events.warn_if_near_miss(name)
    if not isinstance(data, Mapping | None):
        raise TypeError(f"data must be a mapping, not {type(data).__name__}")
    return Question(name, data or {}, target)
