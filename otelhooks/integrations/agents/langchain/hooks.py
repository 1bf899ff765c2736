"""LangChain's callback handlers and middleware."""

from dataclasses import replace
from typing import Any

from otelhooks.kit import Hooks, Outcome, Seam, Subscribers, Verdict, field, text_of, timing_seams

CONTROL_FLOW: dict[str, Outcome] = {"GraphInterrupt": "ask", "GraphBubbleUp": "allow"}

_BUILT_IN = ["langchain", "langchain_core", "langgraph", "langsmith"]
_FOR_EACH_TOKEN = ("on_llm_new_token", "on_stream_event")

_handlers = Subscribers(
    "langchain",
    _BUILT_IN,
    held_as=["func", "handler"],
    # A handler raises NotImplementedError to get `on_llm_start` for a chat model: no failure.
    control_flow={**CONTROL_FLOW, "NotImplementedError": "allow"},
)


def _handle_event(original: Any) -> Any:
    """No declaration would be quick enough here, since this runs for each token."""
    return _handlers.dispatching(original, frequent=_FOR_EACH_TOKEN, reads=["ignore_llm"])


def _handle_for_one(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    handler, event, *rest = args
    timed = _handlers.overlay(event, handler, event, is_frequent=event in _FOR_EACH_TOKEN)
    return wrapped(timed, event, *rest, **kwargs)


def _judge_middleware(result: Any, _: BaseException | None) -> Verdict | None:
    if field(result, ["status"]) == "error":
        # The middleware has returned an error in place of the tool's result.
        return Verdict("deny", text_of(result.content))
    return Verdict("deny") if field(result, ["jump_to"]) == "end" else None


_MANAGER = "langchain_core.callbacks.manager"
SEAMS = [
    replace(*timing_seams(_MANAGER, handle_event=_handle_event), everywhere=True),
    Seam(_MANAGER, "_ahandle_event_for_handler", _handle_for_one),
    Hooks(
        "langchain.agents.middleware.types:AgentMiddleware",
        methods="a?((before|after)_(agent|model)|wrap_(model|tool)_call)",
        event=lambda method: method if method.startswith("after") else method.removeprefix("a"),
        built_in=_BUILT_IN,
        judge=_judge_middleware,
        options=lambda event, _: {"inner": 1 if event.startswith("wrap") else None},
    ),
]
