"""The OpenAI Agents SDK's shell, patch, custom and computer tools."""

from collections.abc import Mapping
from typing import Any

from otelhooks.kit import HookDenied, ToolCall, field


class _ToolAction(ToolCall):
    """A shell's command, a patch, a custom tool's text, or a step on a computer."""

    rewritable = ()

    _result: Any = None

    def fields(self) -> Mapping[str, Any]:
        run = self.arguments.get("call") or self.arguments["action"]
        tool = next(value for name, value in vars(run).items() if name.endswith("_tool"))
        call = run.tool_call
        self._call = call if isinstance(call, dict) else call.model_dump(exclude_none=True)
        given = field(self._call, ["action", "operation"])
        rest = {k: v for k, v in self._call.items() if k in ("input", "actions", "operations")}
        return self.tool(tool.name, given or rest, self._call.get("call_id"))

    def pass_on(self, arguments: dict[str, Any]) -> None:
        """The SDK has tied its approval to the call as it is, so a change only gets a warning."""

    def output_of(self, result: Any) -> Any:
        if result.type == "tool_approval_item":
            return self.ends_as("ask")
        self._result = result
        if field(result.raw_item, "status") == "failed":
            self.failed(result.output)
        return result.output

    def with_output(self, result: Any, output: Any) -> Any:
        """Change the item in place, since the run already holds it."""
        result.output, result.raw_item = output, self._raw_item(str(output), failed=False)
        return result

    def denied(self, denial: HookDenied) -> Any:
        if self._call["type"] == "computer_call":  # Its result can only be a screenshot.
            raise denial
        return super().denied(denial)

    def refusal(self, text: str) -> Any:
        from agents import ToolCallOutputItem

        item = self._result or ToolCallOutputItem(self.arguments["agent"], {}, text)
        item.output, item.raw_item = text, self._raw_item(text, failed=True)
        return item

    def _raw_item(self, text: str, failed: bool) -> dict[str, Any]:
        kind = self._call["type"]
        item = {"type": f"{kind}_output", "call_id": self._call["call_id"], "output": text}
        if kind == "shell_call":
            outcome = {"type": "exit", "exit_code": int(failed)}
            item["output"] = [{"stdout": text, "stderr": "", "outcome": outcome}]
        elif kind == "apply_patch_call":
            item["status"] = "failed" if failed else "completed"
        return item


_KINDS = ("Shell", "LocalShell", "ApplyPatch", "CustomTool", "Computer")
SEAMS = [
    _ToolAction.at(*(f"agents.run_internal.tool_actions:{kind}Action.execute" for kind in _KINDS))
]
