"""The Claude agent's model requests, which we only hear of afterwards.

A message has only the token counts from the start of its request. The true totals come at the end
of the run. So we announce each request when the next begins, and give the last one the tokens that
are still unaccounted for.
"""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from otelhooks.kit import AgentRun, ModelRequest, text_of

_COUNTS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
    "cache_creation_input_tokens": "cacheCreationInputTokens",
}
"""Each token count's name in a message, and its name in the totals at the end of a run."""


class _PastRequest(ModelRequest):
    source = "claude_agent_sdk"

    def fields(self) -> Mapping[str, Any]:
        run = AgentRun.current()
        said = [{"role": "user", "content": run.data.prompt}] if run else []
        sub_agent = self.instance["sub_agent"]
        return self.request(self.instance["model"], "anthropic", said, agent_name=sub_agent)

    def returned(self, result: Any) -> None:
        calls = [block for block in result["content"] if block["type"] == "tool_use"]
        reason = result.get("stop_reason") or ("tool_use" if calls else "end_turn")
        self.set(response=text_of(result["content"]), tool_calls=calls, finish_reason=reason)
        self.set(usage=result["usage"])


class Requests:
    def __init__(self, is_resumed: bool) -> None:
        self._is_resumed = is_resumed
        self._held: dict[str, Any] | None = None
        self._counted: Counter[str] = Counter()
        self._idle_since = self._held_since = self._held_until = time.time_ns()

    def mark_start(self) -> None:
        self._idle_since = time.time_ns()

    async def hear(self, frame: dict[str, Any]) -> None:
        """Collect the model's answer, which comes as one message for each of its blocks."""
        message = frame["message"]
        if message["model"] == "<synthetic>":  # An error message from the agent, not from a model.
            return
        if self._held is None or self._held["id"] != message["id"]:
            await self.announce()
            self._held = {**message, "content": [], "sub_agent": frame.get("subagent_type")}
            self._held_since = self._idle_since
        self._held["content"] += message["content"]
        self._held_until = self._idle_since = time.time_ns()

    async def settle(self, result: dict[str, Any]) -> None:
        """The run has ended: announce its last request, with the tokens not yet counted.

        The result's `modelUsage` covers the whole conversation, so it is too high at first for a
        resumed one. Its `usage` covers only this run, but leaves out sub-agents.
        """
        by_model = (result.get("modelUsage") or {}).values()
        totals = Counter({n: sum(m.get(key, 0) for m in by_model) for n, key in _COUNTS.items()})
        known = _counts(result) if self._is_resumed else totals
        await self.announce(known - self._counted)
        self._counted, self._is_resumed = totals, False

    async def announce(self, uncounted: Counter[str] | None = None) -> None:
        answer, self._held = self._held, None
        if answer is None or (request := _PastRequest.of(answer)) is None:
            return
        usage = _counts(answer) | (uncounted or Counter())
        self._counted += usage
        await request.start_in_the_past(self._held_since, self._held_until)
        await request.end({**answer, "usage": dict(usage)}, is_late=True)


def _counts(message: Mapping[str, Any]) -> Counter[str]:
    return Counter({name: (message.get("usage") or {}).get(name) or 0 for name in _COUNTS})
