"""The guardrails and lifecycle hooks of the OpenAI Agents SDK."""

from typing import Any

from otelhooks.kit import Hooks, Verdict, field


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
    *(
        Hooks(cls, kept_in="guardrail_function", called_by="run", name=name, judge=_judge)
        for cls, name in _GUARDRAILS.items()
    ),
    Hooks("agents.lifecycle:RunHooksBase", methods=r"on_\w+"),
    Hooks("agents.lifecycle:AgentHooksBase", methods=r"on_\w+"),
]
