"""Runs and model requests, from the messages between the program and the Claude agent."""

import time
from asyncio import CancelledError
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

from otelhooks.integrations.agents.claude_agent_sdk.tools import ToolsThere
from otelhooks.kit import AgentRun, Failed, ModelRequest, text_of

_COUNTS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
    "cache_creation_input_tokens": "cacheCreationInputTokens",
}
"""Their names in a message, and in the totals at the end of a run."""


class _Run(AgentRun):
    source = "claude_agent_sdk"

    def fields(self) -> Mapping[str, Any]:
        said = self.instance["message"]
        self.rewritable = ("prompt",) if isinstance(said["content"], str) else ()
        return self.run("claude", said["content"] if self.rewritable else [said])

    def returned(self, result: Any) -> None:
        self.set(response=result.get("result"), session_id=result.get("session_id"))
        if result.get("is_error"):
            self.flaw = Failed(result.get("subtype"))


class _Request(ModelRequest):
    source = "claude_agent_sdk"

    def fields(self) -> Mapping[str, Any]:
        run = self.arguments["run"]
        said = [{"role": "user", "content": run.data.prompt}] if run else []
        return self.request(self.instance["model"], "anthropic", said)

    def returned(self, result: Any) -> None:
        calls = [block for block in result["content"] if block["type"] == "tool_use"]
        reason = result.get("stop_reason") or ("tool_use" if calls else "end_turn")
        self.set(response=text_of(result["content"]), tool_calls=calls, finish_reason=reason)
        self.set(usage=result["usage"])


class Conversation:
    """A message has the tokens as they stood when its request began, and only the end of a run has
    true totals. So each request is held until the next, and the last makes up the difference.
    """

    def __init__(self, servers_here: Iterable[str], is_resumed: bool) -> None:
        self.tools = ToolsThere(servers_here)
        self._is_resumed = is_resumed
        self._runs: deque[_Run] = deque()
        self._held: dict[str, Any] | None = None
        self._counted: Counter[str] = Counter()
        self._idle_since = self._held_since = self._held_until = time.time_ns()

    @property
    def run(self) -> _Run | None:
        return self._runs[0] if self._runs else None

    async def ask(self, message: dict[str, Any]) -> bool:
        """Start a run, and say whether the hooks have changed the message. Raises `HookDenied`."""
        if (run := _Run.of(message)) is None:
            return False
        await run.start()
        self._runs.append(run)
        self._idle_since, said = time.time_ns(), message["message"]
        if not run.rewritable or run.data.prompt == said["content"]:
            return False
        message["message"] = {**said, "content": run.data.prompt}
        return True

    async def hear(self, frame: dict[str, Any]) -> None:
        with nullcontext() if self.run is None else self.run.inside():
            if frame.get("type") == "assistant":
                await self._hear_model(frame["message"])
            elif frame.get("type") == "user":
                await self._hear_tools(frame)
            elif frame.get("type") == "result":
                await self._settle_tokens(frame)
        if frame.get("type") == "result" and self._runs:
            await self._runs.popleft().conclude(frame)

    def close(self) -> None:
        self.tools.close(CancelledError())
        while self._runs:
            self._runs.popleft().give_up(CancelledError())

    async def _hear_model(self, message: dict[str, Any]) -> None:
        """An answer comes in one message for each of its blocks."""
        for block in message["content"]:
            if block["type"] == "tool_use":
                self.tools.hear_call(block)
        if message["model"] == "<synthetic>":  # The agent's own words about an error.
            return
        if self._held is None or self._held["id"] != message["id"]:
            await self._announce_request()
            self._held, self._held_since = {**message, "content": []}, self._idle_since
        self._held["content"] += message["content"]
        self._held_until = self._idle_since = time.time_ns()

    async def _hear_tools(self, frame: dict[str, Any]) -> None:
        about = frame.get("tool_result_meta") or ()
        refused = {each["id"] for each in about if each.get("non_execution_kind")}
        for block in frame["message"]["content"]:
            if isinstance(block, dict) and block["type"] == "tool_result":
                await self.tools.hear_result(block, block["tool_use_id"] in refused)
        self._idle_since = time.time_ns()

    async def _settle_tokens(self, result: dict[str, Any]) -> None:
        """Its totals are the whole conversation's. Its `usage` is the run's, less sub-agents."""
        by_model = (result.get("modelUsage") or {}).values()
        totals = Counter({n: sum(m.get(key, 0) for m in by_model) for n, key in _COUNTS.items()})
        known = _counts(result) if self._is_resumed else totals
        await self._announce_request(known - self._counted)
        self._counted, self._is_resumed = totals, False

    async def _announce_request(self, uncounted: Counter[str] | None = None) -> None:
        answer, self._held = self._held, None
        if answer is None or (request := _Request.of(answer, run=self.run)) is None:
            return
        usage = _counts(answer) | (uncounted or Counter())
        self._counted += usage
        await request.recount({**answer, "usage": dict(usage)}, self._held_since, self._held_until)


def _counts(message: Mapping[str, Any]) -> Counter[str]:
    return Counter({name: (message.get("usage") or {}).get(name) or 0 for name in _COUNTS})
