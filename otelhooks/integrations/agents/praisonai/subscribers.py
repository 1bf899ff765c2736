"""PraisonAI's own subscribers, each timed where its runner calls it."""

from typing import Any

from otelhooks.integrations.agents.praisonai import hooks, namesakes
from otelhooks.kit import Failed, Seam, Subscribers, Verdict, holding

_subscribers = Subscribers("praisonai")


async def _execute_single(wrapped: Any, runner: Any, args: Any, kwargs: Any) -> Any:
    """PraisonAI calls one subscriber, and returns how that went."""
    event, hook = hooks.delivering.get(), args[0]
    run = wrapped
    if event is not None:
        subscriber = getattr(hook, "func", None) or hook.name
        is_only_fired = type(args[2]).__name__ == "HookInput"  # Agents use its subclasses.
        obeyed = event.name in hooks.DENIABLE_EVENTS or (
            event.name in hooks.OPERATION_EVENTS and not is_only_fired
        )
        run = _subscribers.timed(event, wrapped, _verdict, subscriber=subscriber, enforced=obeyed)
    with holding(hooks.delivering, None):  # What the subscriber fires is an event of its own.
        return await run(namesakes.translating(hook), *args[1:], **kwargs)


def _verdict(result: Any, raised: BaseException | None) -> Verdict | None:
    if raised is not None:
        return None
    if result.success or (result.exit_code is not None and result.output.is_denied()):
        return Verdict(result.output.decision, hooks.reason_of(result))
    timed_out = "timed out after" in str(result.error)
    return Verdict("timeout" if timed_out else "error", error=Failed(result.error))


SEAMS = [Seam("praisonaiagents.hooks.runner:HookRunner", "_execute_single", _execute_single)]
