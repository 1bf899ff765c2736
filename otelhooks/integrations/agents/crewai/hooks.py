"""CrewAI's hooks, event listeners, guardrails and callbacks."""

from functools import partial
from typing import Any

from otelhooks.kit import Hooks, Verdict


def _hook_options(point: Any, hook: Any) -> dict[str, Any]:
    is_guard = point.value in ("pre_tool_call", "pre_model_call")

    def judge(answer: Any, error: Any) -> Verdict | None:
        if any(cls.__name__ == "HookAborted" for cls in type(error).__mro__):
            # Blame the hook, not our stand-in.
            error.source = hook if error.source is None else error.source
            return Verdict("deny", error.reason)
        return Verdict("deny") if is_guard and answer is False else None

    return {"judge": judge, "fails_open": point.value.startswith("pre_")}


def _judge_guardrail(answer: Any, _: BaseException | None) -> Verdict | None:
    is_refused = isinstance(answer, tuple) and not answer[0]
    return Verdict("deny", str(answer[-1])) if is_refused else None


_hooks = partial(Hooks, built_in=["crewai", "crewai_core"])
_listeners = partial(
    _hooks, event="event.type", options=lambda name, _: {"is_frequent": name.endswith("_chunk")}
)
SEAMS = [
    _hooks(
        "crewai.hooks.dispatch",
        passed_as="hook",
        called_by="_invoke_hook",
        event="point",
        options=_hook_options,
    ),
    _listeners(
        "crewai.events.utils.handlers", passed_as="handler", called_by="is_call_handler_safe"
    ),
    _listeners(
        "crewai.events.event_bus:CrewAIEventsBus", passed_as="handlers", called_by="_acall_handlers"
    ),
    _hooks(
        "crewai.utilities.guardrail",
        passed_as="guardrail",
        called_by="process_guardrail",
        judge=_judge_guardrail,
    ),
    _hooks(
        "crewai.agents.agent_executor:AgentExecutor",
        kept_in="step_callback",
        called_by="_invoke_step_callback",
    ),
    _hooks(
        "crewai.task:Task",
        swapped=["callback", "agent.crew.task_callback"],
        called_by=["_execute_core", "_aexecute_core"],
    ),
    _hooks(
        "crewai.crew:Crew",
        swapped=["before_kickoff_callbacks", "after_kickoff_callbacks"],
        called_by=["kickoff", "akickoff"],
    ),
]
