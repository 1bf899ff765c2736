"""The Claude Agent SDK's hooks, and its callback for permissions."""

from typing import Any

from otelhooks.kit import Overlay, Subscribers, Verdict, field

_hooks = Subscribers("claude_agent_sdk", ["claude_agent_sdk"], held_as=["func", "handler"])
_GUARD_EVENTS = ("PreToolUse", "UserPromptSubmit")


def with_timed_hooks(query: Any, request: dict[str, Any]) -> Any:
    """An overlay of `query`, in which the hook that will answer this request is timed."""
    if request["subtype"] == "can_use_tool":
        return _hooks.overlay("can_use_tool", query, "can_use_tool", _judge_permission)
    if (hook := query.hook_callbacks.get(request.get("callback_id"))) is None:
        return query
    event = request["input"]["hook_event_name"]
    matcher: Any = next((m for m in query.hooks.get(event, ()) if hook in m["hooks"]), {})
    fails_open = event in _GUARD_EVENTS and matcher.get("on_failure") in (None, "continue")
    timed = _hooks.timed(event, hook, _judge_hook, fails_open=fails_open)
    return Overlay(query, hook_callbacks={request["callback_id"]: timed})


def _judge_hook(answer: Any, _: BaseException | None) -> Verdict | None:
    about = field(answer, "hookSpecificOutput") or {}
    if (decision := about.get("permissionDecision")) in ("deny", "ask"):
        return Verdict(decision, about.get("permissionDecisionReason"))
    if field(about.get("decision"), "behavior") == "deny":
        return Verdict("deny", about["decision"].get("message"))
    if field(answer, "decision") == "block" or field(answer, ["continue_", "continue"]) is False:
        return Verdict("block", field(answer, ["reason", "stopReason"]))
    return None


def _judge_permission(answer: Any, _: BaseException | None) -> Verdict | None:
    return Verdict("deny", answer.message) if field(answer, "behavior") == "deny" else None
