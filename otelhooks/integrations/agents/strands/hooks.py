"""Strands' hooks, interventions, middleware and callback handler."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from otelhooks.kit import LibraryHooks, Overlay, Seam, Verdict, field, rebound, seams

_hooks = LibraryHooks("strands", ["strands"], control_flow={"InterruptException": "ask"})


def _invoke_callbacks(wrapped: Any, registry: Any, args: Any, kwargs: Any) -> Any:
    def timed_callbacks(event: Any) -> Iterator[Any]:
        for callback in registry.get_callbacks_for(event):
            yield _timed(callback, event)

    return rebound(wrapped, Overlay(registry, get_callbacks_for=timed_callbacks))(*args, **kwargs)


def _timed(callback: Any, event: Any) -> Any:
    """A hook denies by setting a field of the event, which those after it will find set."""
    cancelled_before = field(event, ["cancel_tool", "cancel"])

    def judge(_: Any, error: BaseException | None) -> Verdict | None:
        cancelled = field(event, ["cancel_tool", "cancel"])
        if error is None and cancelled and cancelled != cancelled_before:
            return Verdict("deny", cancelled if isinstance(cancelled, str) else None)
        return None

    return _hooks.timed(type(event).__name__, callback, judge)


def _time_intervention(name: str, method: Any) -> Any:
    fails_open = field(method, "__self__.on_error") == "proceed"
    return _hooks.timed(name, method, _judge_action, fails_open=fails_open)


def _judge_action(action: Any, _: BaseException | None) -> Verdict | None:
    kind = field(action, "type")
    if kind in ("deny", "guide"):
        return Verdict("deny", action.reason or field(action, "feedback"))
    return Verdict("ask", action.reason) if kind == "confirm" else None


def _compose(wrapped: Any, registry: Any, args: Any, kwargs: Any) -> Any:
    timed = {
        stage: [replace(t, handler=_hooks.timed(stage.name, t.handler, inner=1)) for t in tagged]
        for stage, tagged in registry._handlers.items()
    }
    return rebound(wrapped, Overlay(registry, _handlers=timed))(*args, **kwargs)


async def _stream(wrapped: Any, agent: Any, args: Any, kwargs: Any) -> AsyncIterator[Any]:
    with _hooks.swapped(agent, "callback_handler", is_frequent=True):
        async with aclosing(wrapped(*args, **kwargs)) as events:
            async for event in events:
                yield event


SEAMS = [
    *seams(
        "strands.hooks.registry:HookRegistry",
        invoke_callbacks=_invoke_callbacks,
        invoke_callbacks_async=_invoke_callbacks,
    ),
    _hooks.overrides(
        "strands.interventions.handler:InterventionHandler",
        "(before|after)_(invocation|tool_call|model_call)",
        _time_intervention,
    ),
    Seam("strands.middleware._registry:MiddlewareRegistry", "compose", _compose),
    Seam("strands.agent.agent:Agent", "stream_async", _stream),
]
