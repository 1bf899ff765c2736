"""An agent's tool calls, under the name and with the values that PraisonAI will really use."""

import inspect
from collections.abc import Mapping
from typing import Any

from otelhooks.integrations.agents.praisonai.agents import AGENT, AgentCall
from otelhooks.kit import NeverRan, ToolCall, defaults_of, field


class _AgentTool(AgentCall, ToolCall):
    def fields(self) -> Mapping[str, Any]:
        name, function = self._find(self.arguments["function_name"])
        given = self.converted(function, dict(self.arguments["arguments"] or {}))
        defaults = defaults_of(field(function, "__self__._func") or function)
        injected = field(function, "__self__._injected_params") or ()
        defaults = {key: value for key, value in defaults.items() if key not in injected}
        call_id = self.arguments.get("tool_call_id")
        return {**self.agent_fields(), **self.tool(name, given, call_id, defaults=defaults)}

    def _find(self, name: str) -> tuple[str, Any]:
        """The tool's own name and its function. PraisonAI takes `Send-Mail` for `send_mail`."""
        agent, listed = self.instance, self.arguments.get("tools_override")
        tools = [(field(each, ["name", "__name__"]), each) for each in listed or ()]
        tools = tools or list(agent._iter_active_named_tools())
        tool = next((each for own, each in tools if own == name), None)
        if tool is None and listed is None and (tool := agent._self_repair_tool_name(name)):
            name = agent._get_tool_display_name(tool)
        if inspect.isclass(tool):
            return name, field(tool, ["_run", "run"])
        return name, field(tool, "run") or tool

    def converted(self, function: Any, given: dict[str, Any]) -> Any:
        return self.instance._cast_arguments(function, given)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.replace("arguments", arguments)


class _AwaitedTool(_AgentTool):
    def converted(self, function: Any, given: dict[str, Any]) -> Any:
        """An async run converts nothing."""
        return given


def _error_in(result: Any) -> Any:
    return isinstance(result, dict) and result.get("error")


SEAMS = [
    # Its middleware may answer a call before our seam is reached.
    NeverRan(f"{AGENT}.execute_tool", name="function_name", id="tool_call_id"),
    _AgentTool.at(f"{AGENT}._execute_tool_with_context", failure=_error_in),
    _AwaitedTool.at(f"{AGENT}.execute_tool_async", failure=_error_in),
]
