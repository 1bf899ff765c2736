"""A crew's work, its agents' runs, and requests to models that use no client that we cover."""

import asyncio
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from otelhooks.kit import (
    AgentRun,
    HookDenied,
    LibraryCall,
    ModelRequest,
    Seam,
    after,
    contextmanager,
    field,
    holding,
    in_subclasses,
    is_traced_by_another,
    seams,
)

agents_loop: ContextVar[Any] = ContextVar("otelhooks.crewai.agents_loop", default=None)
"""The loop of an agent's own flow, which awaits each step while a worker thread runs it."""


class _Crew(LibraryCall):
    """Holds the runs of a crew's agents together in one trace."""

    kind, source = "step", "crewai"

    def fields(self) -> Mapping[str, Any] | None:
        """A crew that streams returns at once, and calls this again on a thread."""
        return None if self.instance.stream else {"step_name": self.instance.name or "crew"}

    def has_span(self) -> bool:
        return not is_traced_by_another("crewai")


class _Flow(_Crew):
    def fields(self) -> Mapping[str, Any] | None:
        return {"step_name": type(self.instance).__name__}


async def _run_flow(wrapped: Any, flow: Any, args: Any, kwargs: Any) -> Any:
    if not type(flow).__module__.startswith("crewai."):
        return await _Flow.awaiting(wrapped, flow, args, kwargs)
    # Each agent runs one of CrewAI's own flows.
    is_an_agents = type(flow).__name__ == "AgentExecutor"
    with holding(agents_loop, asyncio.get_running_loop() if is_an_agents else None):
        return await wrapped(*args, **kwargs)


class _Run(AgentRun):
    source, control_flow, swallows_denials = "crewai", {"HookAborted": "deny"}, True
    prompt_argument = "messages"

    def fields(self) -> Mapping[str, Any] | None:
        if (outer := _Run.current()) is not None and outer.instance is self.instance:
            return None  # An agent retries by calling itself.
        self.is_traced = is_traced_by_another("crewai")
        if "task" in self.arguments:
            task = [{"role": "user", "content": self.arguments["task"].description}]
            return self.run(self.instance.role, task)
        return self.run(self.instance.role, self.arguments["messages"])

    def returned(self, result: Any) -> None:
        self.set(response=field(result, "raw") or result)


class _Request(ModelRequest):
    source = "crewai"
    sent_by_clients = (
        "crewai.llm:LLM",
        "crewai.llms.providers.anthropic.completion:AnthropicCompletion",
        "crewai.llms.providers.bedrock.completion:BedrockCompletion",
        "crewai.llms.providers.gemini.completion:GeminiCompletion",
        "crewai.llms.providers.openai.completion:OpenAICompletion",
    )

    def fields(self) -> Mapping[str, Any]:
        llm, said = self.instance, self.first_argument()
        messages = [{"role": "user", "content": said}] if isinstance(said, str) else said
        return self.request(llm.model, llm.provider, messages)

    def asks_about(self, tool_name: str) -> bool:
        functions = self.arguments.get("available_functions") or ()
        return tool_name in functions or super().asks_about(tool_name)

    def returned(self, result: Any) -> None:
        self.set(**{"tool_calls" if isinstance(result, list) else "response": result})


@contextmanager
def _denial_as_itself() -> Iterator[None]:
    """Its model for Bedrock raises every error as a `RuntimeError`."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(denial := error.__cause__, HookDenied):
            raise denial from denial.__cause__
        raise


def _call(wrapped: Any, model: Any, args: Any, kwargs: Any) -> Any:
    with _denial_as_itself():
        return _Request.sync(wrapped, model, args, kwargs)


async def _acall(wrapped: Any, model: Any, args: Any, kwargs: Any) -> Any:
    with _denial_as_itself():
        return await _Request.awaiting(wrapped, model, args, kwargs)


def _note_usage(_: Any, usage_data: Any) -> None:
    if (request := _Request.current()) is not None:
        request.set(usage=usage_data)


_MODEL = "crewai.llms.base_llm:BaseLLM"
SEAMS = [
    *seams("crewai.crew:Crew", kickoff=_Crew.sync, akickoff=_Crew.awaiting),
    Seam("crewai.flow.runtime:Flow", "kickoff_async", _run_flow),
    *seams(
        "crewai.agent.core:Agent",
        execute_task=_Run.sync,
        aexecute_task=_Run.awaiting,
        kickoff=_Run.sync,
        kickoff_async=_Run.awaiting,
    ),
    in_subclasses(_MODEL, call=_call, acall=_acall),
    Seam(_MODEL, "_track_token_usage_internal", after(_note_usage)),
]
