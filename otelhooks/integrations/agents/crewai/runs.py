"""A crew's work, its agents' runs, and requests to models that use no client that we cover."""

import asyncio
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any, ClassVar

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
)

agents_loop: ContextVar[Any] = ContextVar("otelhooks.crewai.agents_loop", default=None)
"""The loop of an agent's own flow, which awaits each step while a worker thread runs it."""


def _is_traced() -> bool:
    return is_traced_by_another("crewai")


class _Flow(LibraryCall):
    kind, source = "step", "crewai"
    reads: ClassVar[Mapping[str, Any]] = {
        "name": lambda self: type(self).__name__,
        "traced": _is_traced,
    }


async def _run_flow(wrapped: Any, flow: Any, args: Any, kwargs: Any) -> Any:
    if not type(flow).__module__.startswith("crewai."):
        return await _Flow.awaiting(wrapped, flow, args, kwargs)
    # Each agent runs one of CrewAI's own flows.
    is_an_agents = type(flow).__name__ == "AgentExecutor"
    with holding(agents_loop, asyncio.get_running_loop() if is_an_agents else None):
        return await wrapped(*args, **kwargs)


def _prompt_of(operation: AgentRun) -> Any:
    if (task := operation.arguments.get("task")) is not None:
        return [{"role": "user", "content": task.description}]
    return operation.arguments["messages"]


class _CrewRequest(ModelRequest):
    source = "crewai"
    sent_by_clients = (
        "crewai.llm:LLM",
        "crewai.llms.providers.anthropic.completion:AnthropicCompletion",
        "crewai.llms.providers.bedrock.completion:BedrockCompletion",
        "crewai.llms.providers.gemini.completion:GeminiCompletion",
        "crewai.llms.providers.openai.completion:OpenAICompletion",
    )

    reads: ClassVar[Mapping[str, Any]] = {"model": "self.model", "provider": "self.provider"}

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
        return _CrewRequest.sync(wrapped, model, args, kwargs)


async def _acall(wrapped: Any, model: Any, args: Any, kwargs: Any) -> Any:
    with _denial_as_itself():
        return await _CrewRequest.awaiting(wrapped, model, args, kwargs)


def _note_usage(_: Any, usage_data: Any) -> None:
    if (request := _CrewRequest.current()) is not None:
        request.set(usage=usage_data)


_MODEL = "crewai.llms.base_llm:BaseLLM"
_AGENT = "crewai.agent.core:Agent"
SEAMS = [
    # One span holds the runs of a crew's agents together in one trace.
    LibraryCall.at(
        "crewai.crew:Crew.kickoff",
        "crewai.crew:Crew.akickoff",
        kind="step",
        name=lambda self: self.name or "crew",
        unless="self.stream",  # It returns at once, and calls this again on a thread.
        traced=_is_traced,
    ),
    Seam("crewai.flow.runtime:Flow", "kickoff_async", _run_flow),
    AgentRun.at(
        *(
            f"{_AGENT}.{name}"
            for name in ("execute_task", "aexecute_task", "kickoff", "kickoff_async")
        ),
        name="self.role",
        prompt=(_prompt_of, "messages"),
        answer=lambda result: field(result, "raw") or result,
        traced=_is_traced,
        control_flow={"HookAborted": "deny"},
        swallows_denials=True,
        calls_itself=True,  # That is how it retries.
    ),
    in_subclasses(_MODEL, call=_call, acall=_acall),
    Seam(_MODEL, "_track_token_usage_internal", after(_note_usage)),
]
