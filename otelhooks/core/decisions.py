"""`decide`: may it happen? The hooks answer, then the approver, and then observers are told."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from otelhooks.core import events, tool_ledger
from otelhooks.core.dispatch import run_now
from otelhooks.core.emission import Emission
from otelhooks.core.pipeline import LibraryFirst, process
from otelhooks.core.policy import QUESTION
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.results import Decision, HookResult
from otelhooks.core.subscriptions import Subscriber, Subscription, check_timeout

Approver = Callable[[Decision], bool | HookResult | Awaitable[bool | HookResult]]

_ANSWERED = QUESTION._replace(skips_guards=True, skips_observers=True)
"""For a tool's call that the hooks have allowed already, at the model's answer."""


def decide(
    event: str,
    data: Mapping[str, Any] | None = None,
    *,
    target: str | None = None,
    registry: HookRegistry | None = None,
) -> Decision:
    """Ask the hooks whether something may happen. The arguments are those of `fire_hook`.

    A hook that raises or times out denies, unless it was added with `fail_open`. On a running
    asyncio loop an async hook denies too, since sync code can't wait for it: use `adecide` there.

    Returns:
        A `Decision`, which is true only if the hooks allow. A denial is not raised.

    Raises:
        ValueError: The event is unknown and has no dot in its name.
        TypeError: `data` is not a mapping.
    """
    registry = registry or default
    return run_now(decision_on(_question(event, data, target, registry, awaited=False), registry))


async def adecide(
    event: str,
    data: Mapping[str, Any] | None = None,
    *,
    target: str | None = None,
    registry: HookRegistry | None = None,
) -> Decision:
    """The same as `decide`, for async code. It awaits async hooks on the running loop."""
    registry = registry or default
    return await decision_on(_question(event, data, target, registry, awaited=True), registry)


def set_approver(
    approver: Approver | None, *, registry: HookRegistry | None = None, timeout: float | None = None
) -> None:
    """Set the function that decides when a hook answers `HookResult.ask`.

    With no approver, every such question ends in a denial.

    Args:
        approver: Gets a `Decision` whose `reason` is the question, and may be async. It approves
            only by returning `True` or `HookResult.allow()`. For an async caller, a sync one runs
            in a thread. `None` removes the approver.
        registry: Whose questions it answers, if not those of the default registry.
        timeout: Seconds after which an async approver is cancelled, which denies.
    """
    if approver is not None and not callable(approver):
        raise TypeError(f"An approver must be callable, and {approver!r} is not")
    check_timeout(approver, timeout)
    (registry or default).table.approver = approver and Subscription(
        "approver",
        "*",
        approver,
        Subscriber.of(approver)._replace(is_approver=True),
        0,
        timeout=timeout,
    )


def _question(
    event: str,
    data: Mapping[str, Any] | None,
    target: str | None,
    registry: HookRegistry,
    awaited: bool,
) -> Emission:
    name = events.require(event)
    events.warn_if_near_miss(name)
    if not isinstance(data, Mapping | None):
        raise TypeError(f"data must be a mapping, not {type(data).__name__}")
    question = Emission(name, data or {}, QUESTION, target, awaited=awaited)
    if name == "before_tool":
        call = {**question.data, "call_id": (data or {}).get("call_id")}
        if (allowed := tool_ledger.take_allowed(call, registry.table.route(name))) is not None:
            question.replace_data({**question.data, "tool_input": allowed})
            question.policy = _ANSWERED
    return question


async def decision_on(
    question: Emission, registry: HookRegistry, library_first: LibraryFirst | None = None
) -> Decision:
    """Put an emission whose policy `decides` through the pipeline."""
    await process(question, registry, library_first)
    assert question.decision is not None
    return question.decision
