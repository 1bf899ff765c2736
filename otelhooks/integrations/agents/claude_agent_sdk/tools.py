"""The Claude agent's tools. Local ones run in this process, and remote ones in the agent's."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from otelhooks.integrations.agents.mcp.call import McpCall
from otelhooks.integrations.agents.mcp.servers import converts_arguments
from otelhooks.kit import HookDenied, ToolCall, field, text_of


class LocalTool(McpCall):
    def fields(self) -> Mapping[str, Any] | None:
        self._message = self.arguments["message"]
        if self._message.get("method") != "tools/call":
            return None
        server = self.instance.sdk_mcp_servers.get(self.arguments["server_name"])
        if server is not None and converts_arguments(server):
            return None
        params = self._message["params"]
        call_id = field(params.get("_meta"), "claudecode/toolUseId")
        return self.tool(params["name"], params.get("arguments") or {}, call_id)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self._message["params"]["arguments"] = arguments

    def as_json(self, result: Any) -> Any:
        if "error" in result:
            return {"isError": True, "content": [{"text": result["error"]["message"]}]}
        return result["result"]

    def from_json(self, result: dict[str, Any]) -> Any:
        return {"jsonrpc": "2.0", "id": self._message["id"], "result": result}


class _RemoteTool(ToolCall):
    source = "claude_agent_sdk"

    changed: dict[str, Any] | None = None

    def fields(self) -> Mapping[str, Any]:
        name = self.arguments["name"]
        # The name that other MCP clients use.
        name = name.split("__", 2)[-1] if name.startswith("mcp__") else name
        return self.tool(name, self.arguments["input"], self.arguments["id"])

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.changed = arguments

    def final_input(self) -> Any:
        return self.arguments["input"] if self.changed is None else self.changed

    def with_output(self, result: Any, output: Any) -> Any:
        """Keep the shape of the tool's own result, since the agent ignores any other."""
        return output if isinstance(output, type(result)) else _with_text(result, str(output))

    def refusal(self, text: str) -> Any:
        return _with_text(self._output, text) if "tool_output" in self.results else text


class RemoteTools:
    """Follows the tools that run in the agent's process.

    If the program has a guard, the agent calls `before` and `after` as hooks. Otherwise we learn of
    each call from the agent's messages, once it is over.
    """

    def __init__(self, local_servers: Iterable[str]) -> None:
        self._local_prefixes = tuple(f"mcp__{server}__" for server in local_servers)
        self._wanted: dict[str, tuple[dict[str, Any], int]] = {}
        self._asked: dict[str, _RemoteTool] = {}
        self._allowed: dict[str, list[Any]] = {}
        """For each open call, the arguments that guards have allowed. The agent picks one set."""

    async def before(self, about: Any, call_id: str, _: Any) -> dict[str, Any]:
        name, answer = about["tool_name"], {"hookEventName": "PreToolUse"}
        if name.startswith(self._local_prefixes):
            return {}
        if (call := _RemoteTool.of(None, name=name, input=about["tool_input"], id=call_id)) is None:
            return {}
        self._asked[call_id] = call
        try:
            await call.start()
        except HookDenied as denial:
            return {"hookSpecificOutput": answer | _denial(call.denied(denial))}
        self._allowed.setdefault(call_id, []).append(call.final_input())
        if call.changed is None:
            return {}
        return {"hookSpecificOutput": {**answer, "updatedInput": call.changed}}

    async def guard_change(self, request: dict[str, Any], response: dict[str, Any]) -> None:
        """If the program's `response` gives a call new arguments, put those to the guards too.

        The agent runs its hooks side by side, so `before` can't see what the others change.
        """
        about = request if request["subtype"] == "can_use_tool" else request["input"]
        answer = response.get("hookSpecificOutput") or response
        answer = answer["decision"] if isinstance(answer.get("decision"), dict) else answer
        name, wanted = about.get("tool_name"), answer.get("updatedInput")
        if not (name and isinstance(wanted, dict)) or name.startswith(self._local_prefixes):
            return
        given = about.get("tool_input")  # A `PermissionRequest` hook is not told the call's id.
        open_calls = (key for key, each in self._allowed.items() if given in each)
        call_id = about.get("tool_use_id") or next(open_calls, "")
        if wanted in self._allowed.get(call_id, ()):
            return
        if (call := _RemoteTool.of(None, name=name, input=wanted, id=call_id)) is None:
            return
        try:
            await call.ask_guards_alone()
        except HookDenied as denial:
            why, is_a_permission = call.denied(denial), "behavior" in answer
            del answer["updatedInput"]
            answer |= {"behavior": "deny", "message": why} if is_a_permission else _denial(why)
            return
        answer["updatedInput"] = call.final_input()
        if call_id:
            self._allowed.setdefault(call_id, []).append(call.final_input())

    async def after(self, about: Any, call_id: str, _: Any) -> dict[str, Any]:
        if (call := self._asked.get(call_id)) is None:
            return {}
        ran_with, result = about["tool_input"], about.get("tool_response")
        # The agent tidies a rewrite, as by making a path absolute, so we can't compare with one.
        given, allowed = call.arguments["input"], self._allowed.get(call_id, ())
        if ran_with != given and all(each == given for each in allowed):
            call.ran_unasked()
        call.set(tool_input=ran_with)
        if (output := await call.end(result)) is result:
            return {}
        return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": output}}

    def hear_calls(self, frame: dict[str, Any]) -> None:
        for use in _blocks(frame, "tool_use"):
            if not use["name"].startswith(self._local_prefixes):
                self._wanted[use["id"]] = use, time.time_ns()

    async def hear_results(self, frame: dict[str, Any]) -> None:
        about = {each["id"]: each for each in frame.get("tool_result_meta") or ()}
        for result in _blocks(frame, "tool_result"):
            await self._hear_result(result, about.get(result["tool_use_id"], {}))

    async def _hear_result(self, result: dict[str, Any], about: dict[str, Any]) -> None:
        """End a call that is still open. The agent doesn't call `after` for one that failed."""
        asked = self._asked.pop(result["tool_use_id"], None)
        self._allowed.pop(result["tool_use_id"], None)
        use, since = self._wanted.pop(result["tool_use_id"], (None, 0))
        was_cut_short = about.get("call_ended") == "stopped_during_run"
        was_refused = about.get("non_execution_kind") and not was_cut_short
        call, content = asked, text_of(result.get("content"))
        if call is None and use is not None and not was_refused:
            call = _RemoteTool.of(None, name=use["name"], input=use["input"], id=use["id"])
        if call is None:
            return
        if was_refused or was_cut_short:
            call.ends_as("deny" if was_refused else "cancelled")
        elif result.get("is_error"):
            call.failed(content)
        if asked is None:
            await call.start_in_the_past(since, time.time_ns())
        await call.end(content, is_late=True)  # `after` or a denial may have ended it already.

    async def close(self, error: BaseException) -> None:
        while self._asked:
            await self._asked.popitem()[1].end(error=error, awaited=False)


def _denial(reason: str) -> dict[str, Any]:
    return {"permissionDecision": "deny", "permissionDecisionReason": reason}


def _blocks(frame: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    return [b for b in frame["message"]["content"] if isinstance(b, dict) and b["type"] == kind]


def _with_text(output: Any, text: str) -> Any:
    """A copy of `output` with `text` in place of each string, except those that give its type."""
    if isinstance(output, dict):
        kept = ("type", "mode", "status")
        return {k: v if k in kept else _with_text(v, text) for k, v in output.items()}
    if isinstance(output, list):
        return [_with_text(each, text) for each in output[:1]]
    return text if isinstance(output, str) and output else output
