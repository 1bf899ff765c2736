"""Pydantic AI's hooks, and the methods of its users' capabilities."""

from typing import Any

from otelhooks.kit import Hooks, Outcome

PAUSES: dict[str, Outcome] = {"ApprovalRequired": "ask", "CallDeferred": "ask"}
"""Only a tool or a hook can pause. A run that raises one of these has failed."""

_RAISED_BY_HOOKS: dict[str, Outcome] = {
    **PAUSES,
    "SkipToolExecution": "deny",
    "SkipModelRequest": "deny",
    "ModelRetry": "deny",
    "ToolFailed": "deny",
    "SkipToolValidation": "allow",
    "RetryModelRequest": "allow",
}


def _options(name: str, _: Any) -> dict[str, Any]:
    inner = "stream" if name.endswith("_stream") else "handler" if "wrap_" in name else None
    return {"inner": inner, "is_frequent": name == "on_event"}


SEAMS = [
    Hooks(
        "pydantic_ai.capabilities.hooks:Hooks",
        listed_by="_get",
        event="key",
        control_flow=_RAISED_BY_HOOKS,
        options=_options,
    ),
    Hooks(
        "pydantic_ai.capabilities.abstract:AbstractCapability",
        methods=r"(before|after|wrap|on|prepare)_\w+|process_history|handle_deferred_tool_calls",
        control_flow=_RAISED_BY_HOOKS,
        options=_options,
    ),
]
