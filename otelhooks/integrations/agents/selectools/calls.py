"""Runs, model requests and tool calls."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from otelhooks.kit import (
    AgentRun,
    Failed,
    HookDenied,
    LibraryCall,
    ToolCall,
    after,
    defaults_of,
    is_traced_by_another,
    seams,
    suppress,
)

starting: ContextVar[dict[str, Any]] = ContextVar("otelhooks.selectools")
"""The latest `on_tool_start`, which has the ids that `Tool.execute` is not given."""


class Run(AgentRun):
    """An agent's or a graph's run. This adds its span, and `observers.py` relays its events.

    The same goes for its model requests, except that guards are asked as those are sent.
    """

    source, has_hooks, swallows_denials = "selectools", False, True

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


class Tool(ToolCall):
    """A tool's call. A denial is raised, and selectools tells the model as of any other error."""

    source = "selectools"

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

    def denied(self, denial: HookDenied) -> Any:
        raise denial


def _note_answer(
    _: Any, content: Any, tool_name: str, tool_call_id: Any = None, *__: Any, **___: Any
) -> None:
    """Its policy or its cache may answer a call in the tool's place."""
    ToolCall.never_ran(tool_name, tool_call_id)


AGENT = "selectools.agent.core:Agent"
GRAPH = "selectools.orchestration.graph:AgentGraph"

SEAMS = [
    *seams(AGENT, _append_tool_result=after(_note_answer)),
    *seams(AGENT, run=Run.sync, arun=Run.awaiting, astream=Run.async_generator),
    *seams(AGENT, _call_provider=Chat.sync, _acall_provider=Chat.awaiting),
    *seams("selectools.tools.base:Tool", execute=Tool.sync, aexecute=Tool.awaiting),
    *seams(GRAPH, arun=Run.awaiting, astream=Run.async_generator),
]
