"""Pydantic AI's hooks, and the methods of its users' capabilities."""

from dataclasses import replace
from typing import Any

from otelhooks.kit import LibraryHooks, Outcome, Seam

PAUSES: dict[str, Outcome] = {"ApprovalRequired": "ask", "CallDeferred": "ask"}
_CONTROL_FLOW: dict[str, Outcome] = {
    "SkipToolExecution": "deny",
    "SkipModelRequest": "deny",
    "ModelRetry": "deny",
    "ToolFailed": "deny",
    "SkipToolValidation": "allow",
    "RetryModelRequest": "allow",
}
_hooks = LibraryHooks("pydantic_ai", ["pydantic_ai"], PAUSES | _CONTROL_FLOW)
_CAPABILITY_HOOKS = r"(before|after|wrap|on|prepare)_\w+|process_history|handle_deferred_tool_calls"


def _time(name: str, hook: Any) -> Any:
    inner = "stream" if name.endswith("_stream") else "handler" if "wrap_" in name else None
    return _hooks.timed(name, hook, inner=inner, is_frequent=name == "on_event")


def _registered(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    return [replace(entry, func=_time(args[0], entry.func)) for entry in wrapped(*args, **kwargs)]


SEAMS = [
    Seam("pydantic_ai.capabilities.hooks:Hooks", "_get", _registered),
    _hooks.overrides(
        "pydantic_ai.capabilities.abstract:AbstractCapability", _CAPABILITY_HOOKS, _time
    ),
]
