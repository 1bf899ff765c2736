"""PraisonAI's runs.

We wrap the calls themselves, since it doesn't reliably fire an "after" event for each "before".
"""

from collections.abc import Mapping
from typing import Any

from otelhooks.integrations.agents.praisonai import namesakes
from otelhooks.kit import AgentRun, HookDenied, LibraryCall, LibraryEvent, seams


class AgentCall(LibraryCall):
    """A call of one of an agent's or a team's methods."""

    def agent_fields(self) -> dict[str, Any]:
        namesakes.warn_of_our_registry(self.instance)
        session_id = getattr(self.instance, "_session_id", None)
        return {"agent_name": self.instance.name, "session_id": session_id}


class _AgentChat(AgentCall, AgentRun):
    """One prompt to an agent, and its answer or its stream of text."""

    rewritable = ("prompt",)
    swallows_denials = True
    calls_itself = True  # A stream may fall back to `chat`.

    def fields(self) -> Mapping[str, Any]:
        agent = self.instance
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
            self.ends_as("error", "the agent gave no answer")

    def chunk(self, chunk: Any) -> None:
        self.set(response=self.results.get("response", "") + str(chunk))

    def after(self, result: Any) -> Any:
        return self.data.response

    def denied(self, denial: HookDenied) -> None:
        """The run returns None, as it does when one of PraisonAI's own hooks denies."""


async def _execute_callback(wrapped: Any, task: Any, args: Any, kwargs: Any) -> Any:
    output = args[0] if args else kwargs.get("task_output")
    agent_name = getattr(getattr(task, "agent", None), "name", None)
    data = {"output": output, "task_id": getattr(task, "id", None), "agent_name": agent_name}
    await LibraryEvent("task_complete", "praisonai", data).tell(read_only=False)
    return await wrapped(*args, **kwargs)


AGENT = "praisonaiagents.agent.agent:Agent"

_TEAM = "praisonaiagents.agents.agents:AgentTeam"

SEAMS = [
    _AgentChat.at(f"{AGENT}.chat", f"{AGENT}.achat", f"{AGENT}._start_stream"),
    # One span above a team's agents, so that its run is one trace.
    AgentCall.at(
        f"{_TEAM}.run_all_tasks",
        f"{_TEAM}.arun_all_tasks",
        kind="step",
        has_hooks=False,
        name=lambda self: getattr(self, "name", None) or "team",
    ),
    *seams("praisonaiagents.task.task:Task", execute_callback=_execute_callback),
]
