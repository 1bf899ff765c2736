"""The guardrails and lifecycle hooks of the OpenAI Agents SDK."""

from functools import partial
from typing import Any

from otelhooks.kit import LibraryHooks, Seam, Verdict, field, rebound

_hooks = LibraryHooks("openai_agents", built_in=["agents"])


def _run_guardrail(event: str, wrapped: Any, guardrail: Any, args: Any, kwargs: Any) -> Any:
    timed = _hooks.overlay(event, guardrail, "guardrail_function", _judge)
    return _with_real_guardrail(guardrail, rebound(wrapped, timed)(*args, **kwargs))


async def _with_real_guardrail(guardrail: Any, running: Any) -> Any:
    """The result refers to its guardrail. Put the real one there, in place of our overlay."""
    result = await running
    if hasattr(result, "guardrail"):
        result.guardrail = guardrail
    return result


def _judge(answer: Any, _: BaseException | None) -> Verdict | None:
    behaviour = field(answer, "behavior") or {}
    if behaviour.get("type") == "reject_content":
        return Verdict("deny", behaviour["message"])
    ends_the_run = behaviour.get("type") == "raise_exception"
    return Verdict("deny") if ends_the_run or field(answer, "tripwire_triggered") else None


_GUARDRAILS = {
    "agents.guardrail:InputGuardrail": "input_guardrail",
    "agents.guardrail:OutputGuardrail": "output_guardrail",
    "agents.tool_guardrails:ToolInputGuardrail": "tool_input_guardrail",
    "agents.tool_guardrails:ToolOutputGuardrail": "tool_output_guardrail",
}
SEAMS = [
    *(Seam(cls, "run", partial(_run_guardrail, event)) for cls, event in _GUARDRAILS.items()),
    _hooks.overrides("agents.lifecycle:RunHooksBase", r"on_\w+", _hooks.timed),
    _hooks.overrides("agents.lifecycle:AgentHooksBase", r"on_\w+", _hooks.timed),
]
