"""The methods that an observer can have. `on_x` hears the event `agent.x`."""

from typing import Any


class AgentObserver:
    """Follows a whole run. Override the methods that you want, then call `add_observer`.

    The method `on_x` hears the event `agent.x`. Each parameter gets the event's field of that name,
    or `None` if there is no such field.
    """

    def on_run_start(self, run_id: str, messages: list[Any], system_prompt: str | None) -> None:
        """An agent's run is starting."""

    def on_run_end(self, run_id: str, result: Any) -> None:
        """An agent's run has finished."""

    def on_llm_start(
        self, run_id: str, messages: list[Any], model: str, system_prompt: str | None
    ) -> None:
        """A model is about to be called."""

    def on_llm_end(self, run_id: str, response: Any, usage: Any) -> None:
        """A model has answered."""

    def on_cache_hit(self, run_id: str, model: str, response: Any) -> None:
        """An answer came from a cache, not from the model."""

    def on_usage(self, run_id: str, usage: Any) -> None:
        """A model call's token counts are known."""

    def on_tool_start(
        self, run_id: str, call_id: str, tool_name: str, tool_args: dict[str, Any]
    ) -> None:
        """A tool is about to be called, or its call has been denied."""

    def on_tool_end(
        self, run_id: str, call_id: str, tool_name: str, result: Any, duration_ms: float
    ) -> None:
        """A tool has returned."""

    def on_tool_error(
        self,
        run_id: str,
        call_id: str,
        tool_name: str,
        error: BaseException,
        tool_args: dict[str, Any],
        duration_ms: float,
    ) -> None:
        """A tool's call failed, was denied or was cancelled."""

    def on_tool_chunk(self, run_id: str, call_id: str, tool_name: str, chunk: Any) -> None:
        """A streaming tool has yielded a chunk."""

    def on_policy_decision(
        self, run_id: str, tool_name: str, decision: str, reason: str, tool_args: dict[str, Any]
    ) -> None:
        """Your loop's own policy has ruled on a tool call."""

    def on_structured_validate(
        self, run_id: str, success: bool, attempt: int, error: str | None
    ) -> None:
        """A structured answer has been checked against its schema."""

    def on_iteration_start(self, run_id: str, iteration: int, messages: list[Any]) -> None:
        """A turn of the agent's loop is starting."""

    def on_iteration_end(self, run_id: str, iteration: int, response: Any) -> None:
        """A turn of the agent's loop has ended."""

    def on_batch_start(self, batch_id: str, prompts_count: int) -> None:
        """A batch of prompts is starting."""

    def on_batch_end(
        self, batch_id: str, results_count: int, errors_count: int, total_duration_ms: float
    ) -> None:
        """A batch of prompts has ended."""

    def on_provider_fallback(
        self, run_id: str, failed_provider: str, next_provider: str, error: BaseException
    ) -> None:
        """One provider has failed, and the next will be tried."""

    def on_llm_retry(
        self,
        run_id: str,
        attempt: int,
        max_retries: int,
        error: BaseException,
        backoff_seconds: float,
    ) -> None:
        """A model call has failed, and will be tried again."""

    def on_memory_trim(
        self, run_id: str, messages_removed: int, messages_remaining: int, reason: str
    ) -> None:
        """Messages have been dropped from the agent's memory."""

    def on_session_load(self, run_id: str, session_id: str, message_count: int) -> None:
        """A saved conversation has been loaded."""

    def on_session_save(self, run_id: str, session_id: str, message_count: int) -> None:
        """A conversation has been saved."""

    def on_memory_summarize(self, run_id: str, summary: str) -> None:
        """Older messages have been summarised."""

    def on_entity_extraction(self, run_id: str, entities_extracted: int) -> None:
        """Entities have been extracted from the conversation."""

    def on_kg_extraction(self, run_id: str, triples_extracted: int) -> None:
        """Triples have been extracted for a knowledge graph."""

    def on_error(self, run_id: str, error: BaseException, context: dict[str, Any]) -> None:
        """An operation failed, was denied or was cancelled."""


class AsyncAgentObserver(AgentObserver):
    """An `AgentObserver` that also has each method as a coroutine: `a_on_x` for `on_x`."""

    blocking: bool = False
    """Whether an async emitter waits for the coroutines. By default they run in the background."""

    async def a_on_run_start(
        self, run_id: str, messages: list[Any], system_prompt: str | None
    ) -> None: ...
    async def a_on_run_end(self, run_id: str, result: Any) -> None: ...
    async def a_on_llm_start(
        self, run_id: str, messages: list[Any], model: str, system_prompt: str | None
    ) -> None: ...
    async def a_on_llm_end(self, run_id: str, response: Any, usage: Any) -> None: ...
    async def a_on_cache_hit(self, run_id: str, model: str, response: Any) -> None: ...
    async def a_on_usage(self, run_id: str, usage: Any) -> None: ...
    async def a_on_tool_start(
        self, run_id: str, call_id: str, tool_name: str, tool_args: dict[str, Any]
    ) -> None: ...
    async def a_on_tool_end(
        self, run_id: str, call_id: str, tool_name: str, result: Any, duration_ms: float
    ) -> None: ...
    async def a_on_tool_error(
        self,
        run_id: str,
        call_id: str,
        tool_name: str,
        error: BaseException,
        tool_args: dict[str, Any],
        duration_ms: float,
    ) -> None: ...
    async def a_on_tool_chunk(
        self, run_id: str, call_id: str, tool_name: str, chunk: Any
    ) -> None: ...
    async def a_on_policy_decision(
        self, run_id: str, tool_name: str, decision: str, reason: str, tool_args: dict[str, Any]
    ) -> None: ...
    async def a_on_structured_validate(
        self, run_id: str, success: bool, attempt: int, error: str | None
    ) -> None: ...
    async def a_on_iteration_start(
        self, run_id: str, iteration: int, messages: list[Any]
    ) -> None: ...
    async def a_on_iteration_end(self, run_id: str, iteration: int, response: Any) -> None: ...
    async def a_on_batch_start(self, batch_id: str, prompts_count: int) -> None: ...
    async def a_on_batch_end(
        self, batch_id: str, results_count: int, errors_count: int, total_duration_ms: float
    ) -> None: ...
    async def a_on_provider_fallback(
        self, run_id: str, failed_provider: str, next_provider: str, error: BaseException
    ) -> None: ...
    async def a_on_llm_retry(
        self,
        run_id: str,
        attempt: int,
        max_retries: int,
        error: BaseException,
        backoff_seconds: float,
    ) -> None: ...
    async def a_on_memory_trim(
        self, run_id: str, messages_removed: int, messages_remaining: int, reason: str
    ) -> None: ...
    async def a_on_session_load(self, run_id: str, session_id: str, message_count: int) -> None: ...
    async def a_on_session_save(self, run_id: str, session_id: str, message_count: int) -> None: ...
    async def a_on_memory_summarize(self, run_id: str, summary: str) -> None: ...
    async def a_on_entity_extraction(self, run_id: str, entities_extracted: int) -> None: ...
    async def a_on_kg_extraction(self, run_id: str, triples_extracted: int) -> None: ...
    async def a_on_error(
        self, run_id: str, error: BaseException, context: dict[str, Any]
    ) -> None: ...
