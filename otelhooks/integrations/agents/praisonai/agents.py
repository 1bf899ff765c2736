"""PraisonAI's runs.

We wrap the calls themselves, since it doesn't reliably fire an "after" event for each "before".
"""

from collections.abc import Mapping
from typing import Any

from otelhooks.integrations.agents.praisonai import namesakes
from otelhooks.kit import AgentRun, Failed, HookDenied, LibraryCall, LibraryEvent, seams


class AgentCall(LibraryCall):
    """A call of one of an agent's or a team's methods."""

    source = "praisonai"

    def agent_fields(self) -> dict[str, Any]:
        namesakes.warn_of_our_registry(self.instance)
        session_id = getattr(self.instance, "_session_id", None)
        return {"agent_name": self.instance.name, "session_id": session_id}


class _Run(AgentCall, AgentRun):
    """One prompt to an agent, and its answer or its stream of text."""

    rewritable, swallows_denials = ("prompt",), True

    def fields(self) -> Mapping[str, Any] | None:
        outer, agent = _Run.current(), self.instance
        if outer is not None and outer.instance is agent:  # A stream that falls back to `chat`.
            return None
        return {
            **self.agent_fields(),
            "prompt": self.arguments["prompt"],
            "messages": list(agent.chat_history),
            "tools_available": [
                getattr(t, "__name__", type(t).__name__) for t in agent.tools or ()
            ],
        }

    def before(self) -> None:
        self.replace("prompt", self.data.prompt)

    def returned(self, result: Any) -> None:
        self.set(response=result)
        if result is None:
            self.stopped_by = self.stopped_by or Failed("the agent gave no answer")

    def chunk(self, chunk: Any) -> None:
        self.set(response=self.results.get("response", "") + str(chunk))

    def after(self, result: Any) -> Any:
        return self.data.response

    def denied(self, denial: HookDenied) -> None:
        """The run returns None, as it does when one of PraisonAI's own hooks denies."""


class _Team(AgentCall):
    """One span above a team's agents, so that its run is one trace."""

    kind, has_hooks = "step", False

    def fields(self) -> Mapping[str, Any]:
        return {"step_name": getattr(self.instance, "name", None) or "team"}


async def _execute_callback(wrapped: Any, task: Any, args: Any, kwargs: Any) -> Any:
    output = args[0] if args else kwargs.get("task_output")
    agent_name = getattr(getattr(task, "agent", None), "name", None)
    data = {"output": output, "task_id": getattr(task, "id", None), "agent_name": agent_name}
    await LibraryEvent("task_complete", "praisonai", data).tell(read_only=False)
    return await wrapped(*args, **kwargs)


AGENT = "praisonaiagents.agent.agent:Agent"

SEAMS = [
    *seams(AGENT, chat=_Run.sync, achat=_Run.awaiting, _start_stream=_Run.generator),
    *seams(
        "praisonaiagents.agents.agents:AgentTeam",
        run_all_tasks=_Team.sync,
        arun_all_tasks=_Team.awaiting,
    ),
    *seams("praisonaiagents.task.task:Task", execute_callback=_execute_callback),
]
