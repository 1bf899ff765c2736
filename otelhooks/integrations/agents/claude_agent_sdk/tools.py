"""The Claude agent's tools: the program's own, which run here, and those in its process."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from otelhooks.integrations.agents.mcp.call import McpCall
from otelhooks.kit import HookDenied, ToolCall, field, text_of


class ToolHere(McpCall):
    source = "claude_agent_sdk"

    def fields(self) -> Mapping[str, Any] | None:
        self._message = self.arguments["message"]
        if self._message.get("method") != "tools/call":
            return None
        params = self._message["params"]
        call_id = field(params.get("_meta"), ["claudecode/toolUseId"])
        return self.tool(params["name"], params.get("arguments") or {}, call_id)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self._message["params"]["arguments"] = arguments

    def as_json(self, result: Any) -> Any:
        if "error" in result:
            return {"isError": True, "content": [{"text": result["error"]["message"]}]}
        return result["result"]

    def from_json(self, result: dict[str, Any]) -> Any:
        return {"jsonrpc": "2.0", "id": self._message["id"], "result": result}


class _ToolThere(ToolCall):
    source = "claude_agent_sdk"

    changed: dict[str, Any] | None = None

    def fields(self) -> Mapping[str, Any]:
        name = self.arguments["name"]
        name = name.split("__", 2)[-1] if name.startswith("mcp__") else name  # As any client does.
        return self.tool(name, self.arguments["input"], self.arguments["id"])

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.changed = arguments

    def refusal(self, text: str) -> Any:
        """The agent ignores a result that has not the shape of that tool's own."""
        return _blanked(self._output, text) if "tool_output" in self.results else text


class ToolsThere:
    """Follows the tools that run with the agent: by our two hooks, or else by its messages."""

    def __init__(self, servers_here: Iterable[str]) -> None:
        self._here = tuple(f"mcp__{server}__" for server in servers_here)
        self._wanted: dict[str, tuple[dict[str, Any], int]] = {}
        self._asked: dict[str, _ToolThere] = {}

    async def before(self, about: Any, call_id: str, _: Any) -> dict[str, Any]:
        name, answer = about["tool_name"], {"hookEventName": "PreToolUse"}
        if name.startswith(self._here):
            return {}
        if (call := _ToolThere.of(None, name=name, input=about["tool_input"], id=call_id)) is None:
            return {}
        self._asked[call_id] = call
        try:
            await call.start()
        except HookDenied as denial:
            why = {"permissionDecision": "deny", "permissionDecisionReason": call.denied(denial)}
            return {"hookSpecificOutput": answer | why}
        if call.changed is None:
            return {}
        return {"hookSpecificOutput": {**answer, "updatedInput": call.changed}}

    async def after(self, about: Any, call_id: str, _: Any) -> dict[str, Any]:
        call, result = self._asked.get(call_id), about.get("tool_response")
        if call is None or (output := await call.finish(result)) is result:
            return {}
        return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": output}}

    def hear_call(self, use: dict[str, Any]) -> None:
        if not use["name"].startswith(self._here):
            self._wanted[use["id"]] = use, time.time_ns()

    async def hear_result(self, result: dict[str, Any], was_refused: bool) -> None:
        wanted = self._wanted.pop(result["tool_use_id"], None)
        asked = self._asked.pop(result["tool_use_id"], None)
        content = text_of(result.get("content"))
        if asked is not None:  # If our second hook or a denial has ended it, this does nothing.
            asked.ends_as("deny" if was_refused else "error")
            await asked.conclude(content)
        elif wanted is not None and not was_refused:
            use, since = wanted
            if call := _ToolThere.of(None, name=use["name"], input=use["input"], id=use["id"]):
                if result.get("is_error"):
                    call.failed(content)
                await call.recount(content, since, time.time_ns())

    def close(self, error: BaseException) -> None:
        while self._asked:
            self._asked.popitem()[1].give_up(error)


def _blanked(output: Any, text: str) -> Any:
    """`output`, with `text` in place of each string but those that say what it is."""
    if isinstance(output, dict):
        kept = ("type", "mode", "status")
        return {k: v if k in kept else _blanked(v, text) for k, v in output.items()}
    if isinstance(output, list):
        return [_blanked(each, text) for each in output[:1]]
    return text if isinstance(output, str) and output else output
