"""Runs, from the messages between the program and the Claude agent."""

from asyncio import CancelledError
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from otelhooks.integrations.agents.claude_agent_sdk.requests import Requests
from otelhooks.integrations.agents.claude_agent_sdk.tools import RemoteTools
from otelhooks.kit import AgentRun, HookDenied


class _PromptRun(AgentRun):
    source = "claude_agent_sdk"

    def fields(self) -> Mapping[str, Any]:
        said = self.instance["message"]
        self.rewritable = ("prompt",) if isinstance(said["content"], str) else ()
        return self.run("claude", said["content"] if self.rewritable else [said])

    def returned(self, result: Any) -> None:
        self.set(response=result.get("result"), session_id=result.get("session_id"))
        if str(result.get("terminal_reason")).startswith("aborted"):
            self.ends_as("cancelled")
        elif result.get("is_error"):
            self.failed(result.get("subtype"))


class Conversation:
    def __init__(self, local_servers: Iterable[str], is_resumed: bool) -> None:
        self.tools = RemoteTools(local_servers)
        self.swallowed_denial: HookDenied | None = None
        """The denial of a streamed prompt, which the SDK caught and only logged."""
        self._requests = Requests(is_resumed)
        self._runs: deque[_PromptRun] = deque()

    def in_its_run(self) -> AbstractContextManager[None]:
        return self._runs[0].inside() if self._runs else nullcontext()

    async def ask(self, message: dict[str, Any]) -> bool:
        """Start a run, and say whether the hooks have changed the message. Raises `HookDenied`."""
        if (run := _PromptRun.of(message)) is None:
            return False
        await run.start()
        self._runs.append(run)
        self._requests.mark_start()
        if not run.rewritable or run.data.prompt == message["message"]["content"]:
            return False
        message["message"] = {**message["message"], "content": run.data.prompt}
        return True

    async def hear(self, frame: dict[str, Any]) -> None:
        with self.in_its_run():
            if frame.get("type") == "assistant":
                self.tools.hear_calls(frame)
                await self._requests.hear(frame)
            elif frame.get("type") == "user":
                await self.tools.hear_results(frame)
                self._requests.mark_start()
            elif frame.get("type") == "result":
                await self._requests.settle(frame)
        if frame.get("type") == "result" and self._runs:
            await self._runs.popleft().end(frame, is_late=True)
            # A prompt that was sent during that turn has been answered too, unless it is queued.
            while len(self._runs) > frame.get("queued_turn_count", len(self._runs)):
                await self._runs.popleft().end(frame, is_late=True)

    async def close(self) -> None:
        try:
            with self.in_its_run():
                await self._requests.announce()
        finally:
            await self.tools.close(CancelledError())
            while self._runs:
                await self._runs.popleft().end(error=CancelledError(), awaited=False)
