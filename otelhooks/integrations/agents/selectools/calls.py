"""Runs, model requests and tool calls."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from otelhooks.kit import Failed, LibraryCall, is_traced_by_another, seams

starting: ContextVar[dict[str, Any]] = ContextVar("otelhooks.selectools")
"""The latest `on_tool_start`, which has the ids that `Tool.execute` is not given."""


class Run(LibraryCall):
    """An agent's or a graph's run. This adds its span, and `observers.py` relays its events.

    The same goes for its model requests: inside a run, a model's client adds only spans.
    """

    kind, source, has_hooks = "agent", "selectools", False

    def fields(self) -> Mapping[str, Any] | None:
        outer = Run.current()
        if outer is not None and outer.instance is self.instance:  # A graph's run calls its arun.
            return None
        return {"agent_name": getattr(self.instance, "name", None)}


class Chat(LibraryCall):
    """A request to the provider. Its answer and its usage come from the observers."""

    kind, source, has_hooks = "llm", "selectools", False

    def fields(self) -> Mapping[str, Any]:
        agent = self.instance
        return {"model": agent._effective_model, "provider": getattr(agent.provider, "name", None)}

    def returned(self, result: Any) -> None:
        if "response" not in self.results:  # It turns the provider's error into a message.
            self.stopped_by = Failed(result.content)

    def has_span(self) -> bool:
        return not is_traced_by_another(str(getattr(self.instance.provider, "name", None)))


class Tool(LibraryCall):
    """A tool's call, which our hooks can rewrite or stop."""

    kind, source, rewritable = "tool", "selectools", ("tool_input",)

    def fields(self) -> Mapping[str, Any]:
        name, started = self.instance.name, starting.get({})
        ids = {k: started[k] for k in ("run_id", "call_id") if started.get("tool_name") == name}
        started["call"] = self
        return {**ids, "tool_name": name, "tool_input": dict(self.arguments["params"])}

    def before(self) -> None:
        self.replace("params", self.data.tool_input)

    def returned(self, result: Any) -> None:
        self.set(tool_output=result)

    def after(self, result: Any) -> Any:
        return self.data.tool_output


AGENT = "selectools.agent.core:Agent"
GRAPH = "selectools.orchestration.graph:AgentGraph"

SEAMS = [
    *seams(AGENT, run=Run.sync, arun=Run.awaiting, astream=Run.async_generator),
    *seams(AGENT, _call_provider=Chat.sync, _acall_provider=Chat.awaiting),
    *seams("selectools.tools.base:Tool", execute=Tool.sync, aexecute=Tool.awaiting),
    *seams(GRAPH, arun=Run.awaiting, astream=Run.async_generator),
]
