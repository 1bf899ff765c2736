"""LangChain's callback handlers and middleware."""

from dataclasses import replace
from functools import partial
from typing import Any

from otelhooks.kit import LibraryHooks, Outcome, Seam, Verdict, field, text_of, timing_seams

CONTROL_FLOW: dict[str, Outcome] = {"GraphInterrupt": "ask", "GraphBubbleUp": "allow"}

_hooks = LibraryHooks(
    "langchain", ["langchain", "langchain_core", "langgraph", "langsmith"], CONTROL_FLOW
)
_FOR_EACH_TOKEN = ("on_llm_new_token", "on_stream_event")


def _timed(handler: Any, event: str) -> Any:
    is_frequent = event in _FOR_EACH_TOKEN
    return _hooks.overlay(event, handler, event, _judge_handler, is_frequent=is_frequent)


def _judge_handler(_: Any, error: BaseException | None) -> Verdict | None:
    """A handler raises NotImplementedError to get `on_llm_start` for a chat model: no failure."""
    return Verdict("allow") if isinstance(error, NotImplementedError) else None


def _handle_event(original: Any) -> Any:
    for_tokens = {
        event: _hooks.overlay_for_tokens(event, _judge_handler, reads=["ignore_llm"])
        for event in _FOR_EACH_TOKEN
    }

    def handle_event(handlers: Any, event_name: str, *args: Any, **kwargs: Any) -> Any:
        overlay = for_tokens.get(event_name) or partial(_timed, event=event_name)
        overlays = []
        for handler in handlers:  # Quicker than `map` or a comprehension, for so few.
            overlays.append(overlay(handler))
        return original(overlays, event_name, *args, **kwargs)

    return handle_event


def _handle_for_one(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    handler, event, *rest = args
    return wrapped(_timed(handler, event), event, *rest, **kwargs)


def _time_middleware(name: str, method: Any) -> Any:
    event = name if name.startswith("after") else name.removeprefix("a")
    return _hooks.timed(event, method, _judge_middleware, inner=1 if "wrap" in name else None)


def _judge_middleware(result: Any, _: BaseException | None) -> Verdict | None:
    if field(result, ["status"]) == "error":
        # The middleware has returned an error in place of the tool's result.
        return Verdict("deny", text_of(result.content))
    return Verdict("deny") if field(result, ["jump_to"]) == "end" else None


_MANAGER = "langchain_core.callbacks.manager"
SEAMS = [
    replace(*timing_seams(_MANAGER, handle_event=_handle_event), everywhere=True),
    Seam(_MANAGER, "_ahandle_event_for_handler", _handle_for_one),
    _hooks.overrides(
        "langchain.agents.middleware.types:AgentMiddleware",
        "a?((before|after)_(agent|model)|wrap_(model|tool)_call)",
        _time_middleware,
    ),
]
