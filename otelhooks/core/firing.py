"""The program's two ways to emit an event.

`fire_hook` says that something has happened, and never raises. `decide` asks whether it may happen:
the hooks answer, then the approver, and then observers are told.
"""

from asyncio import _get_running_loop
from collections.abc import Awaitable, Callable, Mapping
from sys import modules
from typing import Any

from otelhooks.core import background, events, loops, probes, tool_ledger, trio_backlog
from otelhooks.core.dispatch import dispatch, on_a_new_loop, run_now
from otelhooks.core.emission import FIRED, QUESTION, Emission
from otelhooks.core.faults import count_drop, warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.core.pipeline import decision_on, process
from otelhooks.core.registry import NOBODY, HookRegistry, default, warn_if_near_miss
from otelhooks.core.results import Decision, HookResult
from otelhooks.core.subscriptions import Subscriber, Subscription, check_timeout

Approver = Callable[[Decision], bool | HookResult | Awaitable[bool | HookResult]]

_ANSWERED = QUESTION._replace(skips_guards=True, skips_observers=True)
"""For a tool's call that the hooks have allowed already, at the model's answer."""


def fire_hook(
    event: str,
    data: Mapping[str, Any] | None = None,
    *,
    target: str | None = None,
    registry: HookRegistry | None = None,
) -> list[HookResult]:
    """Announce that something has happened. To ask whether it may happen, use `decide`.

    With no event loop running, the subscribers have run when this returns. On an asyncio loop they
    run later, in firing order, and see the payload as it is now. An unknown event, bad data or a
    subscriber's error is logged, never raised.

    Args:
        event: A built-in or declared event, or any name with a dot in it.
        data: The payload's fields. Keys that match no field go to its `extra`.
        target: What a subscriber's `matcher` is matched against. By default, `data["tool_name"]`.
        registry: Whose subscribers to call, if not those of the default registry.

    Returns:
        The hooks' answers, in order. On an asyncio loop the list is empty.
    """
    try:
        # An event that has been fired before, by its exported name, has a route already.
        route = (registry or default).table.known_routes.get(event)
    except (TypeError, AttributeError) as error:
        let_through(error)
        route = None
    if route is NOBODY and probes.active is None:
        return []
    name = event if route is not None and type(event) is str else events.lookup(event)
    if name is None or not (type(data) is dict or data is None or isinstance(data, Mapping)):
        _warn_not_fired(event, name, data)
        return []
    emission = None
    try:
        emission = Emission(name, data or {}, FIRED, target)
        if probes.active or not route or emission.depth or _get_running_loop() or "trio" in modules:
            fire(emission, registry)
            return emission.results
        # With no telemetry and no event loop, the pipeline comes down to these steps.
        emission.payload = emission.shape.build(emission.data, emission.at)
        for _ in dispatch(emission, route, on_a_new_loop):
            raise RuntimeError("dispatch suspended, with no event loop to resume it")
        return emission.results
    except Exception as error:
        if emission is not None:
            emission.cut_short()
        let_through(error)
        warn_once(("payload", name), "otelhooks: %s could not be delivered", name, error=error)
        count_drop("bad_payload")
        return []


async def drain(timeout: float | None = None) -> bool:
    """Wait until the events that were fired on this event loop have reached their subscribers.

    Returns:
        `False` if `timeout` seconds passed first.
    """
    wait = trio_backlog.drain if loops.running_trio() else background.drain
    return await wait(timeout)


def fire(emission: Emission, registry: HookRegistry | None = None) -> None:
    """Put an emission through the pipeline, from sync code."""
    # Like `run_now`, but without the cost of catching StopIteration.
    for _ in process(emission, registry or default).__await__():
        raise RuntimeError("the pipeline suspended, with no event loop to resume it")


def _warn_not_fired(event: object, name: str | None, data: object) -> None:
    if name is None:
        key = event if isinstance(event, str) else type(event).__name__
        warn_once(("unknown", key), "otelhooks: nothing was fired. %s", _UnknownEventMessage(event))
    else:
        message = "otelhooks: %s was not fired: its data is a %s, not a mapping"
        warn_once(("data", name), message, name, type(data).__name__)


class _UnknownEventMessage:
    """Puts off the search for "did you mean" until the message is really logged."""

    def __init__(self, event: object) -> None:
        self._event = event

    def __str__(self) -> str:
        return events.unknown(self._event)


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
    warn_if_near_miss(name)
    if not isinstance(data, Mapping | None):
        raise TypeError(f"data must be a mapping, not {type(data).__name__}")
    question = Emission(name, data or {}, QUESTION, target, awaited=awaited)
    if name == "before_tool":
        call = {**question.data, "call_id": (data or {}).get("call_id")}
        if (allowed := tool_ledger.take_allowed(call, registry.table.route(name))) is not None:
            question.replace_data({**question.data, "tool_input": allowed})
            question.policy = _ANSWERED
    return question
