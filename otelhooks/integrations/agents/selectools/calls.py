"""Runs, model requests and tool calls."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, ClassVar

from otelhooks.kit import (
    AgentRun,
    Failed,
    LibraryCall,
    NeverRan,
    ToolCall,
    defaults_of,
    is_traced_by_another,
    suppress,
)

starting: ContextVar[dict[str, Any]] = ContextVar("otelhooks.selectools")
"""The latest `on_tool_start`, which has the ids that `Tool.execute` is not given."""


class Run(AgentRun):
    """An agent's or a graph's run. This adds its span, and `observers.py` relays its events.

    The same goes for its model requests, except that guards are asked as those are sent.
    """

    has_hooks, swallows_denials, calls_itself = False, True, True

    def fields(self) -> Mapping[str, Any]:
        return {"agent_name": getattr(self.instance, "name", None)}


class Chat(LibraryCall):
    """A request to the provider. Its answer and its usage come from the observers."""

    kind, has_hooks = "llm", False

    def fields(self) -> Mapping[str, Any]:
        agent = self.instance
        return {"model": agent._effective_model, "provider": getattr(agent.provider, "name", None)}

    def returned(self, result: Any) -> None:
        if "response" not in self.results:  # It turns the provider's error into a message.
            self.ends_as("error", Failed(result.content))

    def has_span(self) -> bool:
        return not is_traced_by_another(str(getattr(self.instance.provider, "name", None)))


class _SelectoolsTool(ToolCall):
    """A tool's call. A denial is raised, and selectools tells the model as of any other error."""

    reads: ClassVar[Mapping[str, Any]] = {"raises_denials": True}

    def fields(self) -> Mapping[str, Any]:
        tool, started = self.instance, starting.get({})
        is_started = started.get("tool_name") == tool.name
        ids = {key: started[key] for key in ("run_id", "call_id") if is_started}
        started["call"] = self
        given = dict(self.arguments["params"])
        with suppress(Exception):  # It will fail again, before the function is called.
            tool.validate(given)  # This converts in place, and runs none of the user's code.
        unset = [p.name for p in tool.parameters if not p.required and given.get(p.name) is None]
        given = {name: value for name, value in given.items() if name not in unset}
        defaults = {k: v for k, v in defaults_of(tool.function).items() if k in unset}
        return {**self.tool(tool.name, given, defaults=defaults), **ids}

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.replace("params", arguments)


AGENT = "selectools.agent.core:Agent"
GRAPH = "selectools.orchestration.graph:AgentGraph"

SEAMS = [
    # Its policy or its cache may answer a call in the tool's place.
    NeverRan(f"{AGENT}._append_tool_result", name="tool_name", id="tool_call_id"),
    Run.at(
        f"{AGENT}.run", f"{AGENT}.arun", f"{AGENT}.astream", f"{GRAPH}.arun", f"{GRAPH}.astream"
    ),
    Chat.at(f"{AGENT}._call_provider", f"{AGENT}._acall_provider"),
    _SelectoolsTool.at("selectools.tools.base:Tool.execute", "selectools.tools.base:Tool.aexecute"),
]
