"""Strands' hooks, interventions, middleware and callback handler."""

from typing import Any

from otelhooks.kit import Hooks, Verdict, field


def _hook_options(event: Any, _: Any) -> dict[str, Any]:
    """A hook denies by setting a field of the event, which those after it will find set."""
    cancelled_before = field(event, ["cancel_tool", "cancel"])

    def judge(_: Any, error: BaseException | None) -> Verdict | None:
        cancelled = field(event, ["cancel_tool", "cancel"])
        if error is None and cancelled and cancelled != cancelled_before:
            return Verdict("deny", cancelled if isinstance(cancelled, str) else None)
        return None

    return {"judge": judge}


def _judge_action(action: Any, _: BaseException | None) -> Verdict | None:
    kind = field(action, "type")
    if kind in ("deny", "guide"):
        return Verdict("deny", action.reason or field(action, "feedback"))
    return Verdict("ask", action.reason) if kind == "confirm" else None


SEAMS = [
    Hooks(
        "strands.hooks.registry:HookRegistry",
        listed_by="get_callbacks_for",
        event="event",
        options=_hook_options,
    ),
    Hooks(
        "strands.interventions.handler:InterventionHandler",
        methods="(before|after)_(invocation|tool_call|model_call)",
        judge=_judge_action,
        options=lambda _, method: {"fails_open": field(method, "__self__.on_error") == "proceed"},
    ),
    Hooks(
        "strands.middleware._registry:MiddlewareRegistry",
        kept_in="_handlers",
        called_by="compose",
        event="stage.name",
        inner=1,
    ),
    Hooks(
        "strands.agent.agent:Agent",
        swapped="callback_handler",
        called_by="stream_async",
        is_frequent=True,
    ),
]
