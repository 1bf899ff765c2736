"""An agent's tool calls, under the name and with the values that PraisonAI will really use."""

import inspect
from collections.abc import Mapping
from typing import Any

from otelhooks.integrations.agents.praisonai.agents import AGENT, AgentCall
from otelhooks.kit import Seam, ToolCall, after, defaults_of, field


class _Tool(AgentCall, ToolCall):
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

    def output_of(self, result: Any) -> Any:
        if isinstance(result, dict) and result.get("error"):
            self.failed(result["error"])
        return result


class _AwaitedTool(_Tool):
    def converted(self, function: Any, given: dict[str, Any]) -> Any:
        """An async run converts nothing."""
        return given


def _note_answer(_: Any, function_name: str, arguments: Any, tool_call_id: Any = None) -> None:
    """Its middleware may answer a call before our seam is reached."""
    ToolCall.never_ran(function_name, tool_call_id)


SEAMS = [
    Seam(AGENT, "execute_tool", after(_note_answer)),
    Seam(AGENT, "_execute_tool_with_context", _Tool.sync),
    Seam(AGENT, "execute_tool_async", _AwaitedTool.awaiting),
]
