"""Applying what a subscriber returned or raised to the event that it was called for."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from otelhooks.core import payloads
from otelhooks.core.emission import Emission, HookTimeout
from otelhooks.core.faults import warn_once
from otelhooks.core.probes import Outcome
from otelhooks.core.results import ALLOW, Decision, HookResult, Ruling, StepAbortError
from otelhooks.core.subscriptions import Subscription
from otelhooks.core.text import Private, PrivateAnswer, refusal
from otelhooks.core.values import differs, snapshot

_OF_A_TOOL = ("before_tool", "after_tool", "agent.tool_chunk")


class NeedsLoop(RuntimeError):
    """An async hook was asked by sync code on a running event loop, which can't wait for it."""


def take_answer(
    emission: Emission, subscription: Subscription, answer: object, seen: object
) -> HookResult:
    """Apply what a subscriber returned, and return that as a `HookResult`.

    `seen` is the payload that the subscriber was given, which for an observer is a copy.
    """
    who = subscription.subscriber
    if subscription.observe:
        if isinstance(answer, HookResult) and not answer.is_allowed():
            message = "otelhooks: %s is an observer, so its denial of %s is ignored"
            warn_once(("observer", who), message, who.name, emission.name)
        return ALLOW
    is_ordinary = not (who.is_approver or who.is_dry_run or emission.policy.read_only)
    if answer is None and is_ordinary and not _is_cancelled(seen):  # The usual case.
        emission.results.append(ALLOW)
        return ALLOW
    if who.is_approver and not (answer is True or isinstance(answer, HookResult)):
        answer = HookResult.deny(refusal("Not approved", emission.asks[0].reason))
    result = _as_result(emission, answer, seen)
    if result is None and emission.policy.decides:
        kind = type(answer).__name__
        raise TypeError(f"A hook returns None, True, False or a HookResult, not {kind}")
    given, result = result, result and _with_private_reason(emission, result)
    if who.is_dry_run:
        _say_what_it_would_do(emission, who.name, result or ALLOW)
        return result or ALLOW
    if given is not None and result is not None:
        emission.results.append(given)
        if result is not ALLOW:
            _apply(emission, subscription, result)
    if emission.policy.read_only:
        _undo_changes(emission, who.name)
    return result or ALLOW


def take_error(
    emission: Emission, subscription: Subscription, error: BaseException
) -> tuple[Outcome, BaseException | None, str | None]:
    """Apply what a subscriber raised. Returns the outcome, error and reason for its span."""
    who, policy, is_hook = subscription.subscriber, emission.policy, not subscription.is_passive
    reason: str
    if is_hook and isinstance(error, policy.propagates):
        emission.raised = error
    if not subscription.observe and isinstance(error, StepAbortError):
        reason = Private(str(error) or "StepAbortError", "StepAbortError")
        take_answer(emission, subscription, HookResult.deny(reason), emission.payload)
        return "deny", None, reason
    if is_hook and emission.raised is error:
        reason = f"raised {type(error).__name__}"
        refuse(emission, who.name, reason, ruling="block")
        return "block", None, reason

    message = "otelhooks: subscriber %s failed on %s"
    warn_once(("failed", who), message, who.name, emission.name, error=error)
    fails_closed = who.is_approver or (policy.fails_closed and not subscription.fail_open)
    if is_hook and not emission.stopped and (fails_closed or isinstance(error, NeedsLoop)):
        # Only our own messages are quoted, since reasons are exported and shown to models.
        is_ours = isinstance(error, NeedsLoop | HookTimeout)
        reason = str(error) if is_ours else f"it raised {type(error).__name__}"
        refuse(emission, who.name, f"{who.name} failed: {reason}", error)
    emission.failed_open = is_hook and policy.fails_closed and not emission.stopped
    return "timeout" if isinstance(error, HookTimeout) else "error", error, None


def refuse(
    emission: Emission,
    by: str | None,
    reason: str | None,
    error: BaseException | None = None,
    ruling: Ruling = "deny",
) -> None:
    """Decide against the event. No more hooks are called."""
    emission.stopped = True
    emission.decision = Decision(ruling, emission.payload, reason, by, error)
    _warn_unless_enforced(emission, str(by))


def warn_of_changes(payload: Any, fixed: Mapping[str, Any], who: str = "a hook") -> bool:
    """Warn of each `fixed` field that a hook has changed in vain. Returns whether there was any."""
    now = payloads.fields_of(payload)
    changed = [key for key, value in fixed.items() if _has_changed(now.get(key, value), value)]
    for key in changed:
        message = "otelhooks: %s changed %s on %s, where it is too late or not supported: ignored"
        warn_once(("fixed", who, key, payload.event_name), message, who, key, payload.event_name)
    return bool(changed)


def _has_changed(now: object, before: object) -> bool:
    return now is not before and differs(now, payloads.value_of(before))


def _as_result(emission: Emission, answer: object, seen: object) -> HookResult | None:
    """The `HookResult` that an answer stands for, or None if it is not a valid answer."""
    if isinstance(answer, HookResult) and answer.is_denied():
        return answer
    if (emission.policy.decides or emission.shape.can_cancel) and _is_cancelled(seen):
        return HookResult.deny("cancel was set")
    if answer is None or answer is True:
        return ALLOW
    if answer is False:
        return HookResult.deny("Denied by a hook")
    return answer if isinstance(answer, HookResult) else None


def _with_private_reason(emission: Emission, result: HookResult) -> HookResult:
    """Mark the reason for a tool's denial as content, unless it is fixed text: a model reads it."""
    if emission.name not in _OF_A_TOOL or not result.is_denied():
        return result
    if isinstance(result.reason, Private) or result.reason is getattr(
        result, "_fixed_reason", None
    ):
        return result
    private = copy(result)
    private.reason = PrivateAnswer(result.reason) if result.reason else result.reason
    return private


def _is_cancelled(payload: object) -> bool:
    # Plain getattr would find a `cancel` in `extra`, which is the emitter's data and no answer.
    state = getattr(payload, "__dict__", None)
    return bool(getattr(payload, "cancel", False) if state is None else state.get("cancel"))


def _apply(emission: Emission, hook: Subscription, result: HookResult) -> None:
    if result.modified_input:
        modify = getattr(type(emission.payload), "_modify", payloads.update)
        modify(emission.payload, result.modified_input)
    if result.is_allowed():
        return
    by = hook.subscriber.name
    if not emission.policy.decides:
        emission.stopped |= result.is_denied()
        _warn_unless_enforced(emission, by)
    elif result.is_denied():
        refuse(emission, by, result.reason, ruling=result.decision)
    elif hook.subscriber.is_approver:
        refuse(emission, by, "The approver asked in turn")
    else:
        emission.asks += (Decision("ask", emission.payload, Private(result.reason), by),)


def _say_what_it_would_do(emission: Emission, by: str, result: HookResult) -> None:
    if result.is_allowed():
        return
    target = emission.target or emission.data.get("tool_name")
    what = f"{emission.name} for {target}" if target else emission.name
    message = "otelhooks: dry run: %s would %s %s"
    warn_once((by, result.decision, what), message, by, result.decision, what)


def _warn_unless_enforced(emission: Emission, by: str) -> None:
    if not emission.enforces():
        said = "otelhooks: %s denied %s, but that can't be stopped from here: the denial is ignored"
        warn_once(("unenforced", by, emission.name), said, by, emission.name)


def _undo_changes(emission: Emission, by: str) -> None:
    if warn_of_changes(emission.payload, payloads.fields_of(emission.original), by):
        vars(emission.payload).update(vars(snapshot(emission.original)))
