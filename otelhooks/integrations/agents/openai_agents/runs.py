"""Runs of the OpenAI Agents SDK, and requests to models that use no client that we cover."""

import sys
from collections.abc import Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any, ClassVar

from otelhooks.kit import (
    AgentRun,
    HookDenied,
    ModelRequest,
    Outcome,
    Seam,
    arguments_of,
    field,
    holding,
    in_subclasses,
    is_traced_by_another,
    text_of,
)

_TRIPWIRES: dict[str, Outcome] = {
    f"{kind}GuardrailTripwireTriggered": "deny"
    for kind in ("Input", "Output", "ToolInput", "ToolOutput")
}


def _is_traced(run_config: Any) -> bool:
    """Whether an instrumentor makes this run's spans. It can't while the SDK's tracing is off."""
    provider = sys.modules["agents.tracing.setup"].GLOBAL_TRACE_PROVIDER
    by_logfire = type(provider).__module__.startswith("logfire.")
    if not (by_logfire or is_traced_by_another("openai-agents")):
        return False
    return not (field(run_config, "tracing_disabled") or (provider and provider.is_disabled()))


def _prompt_in(given: Any) -> Any:
    """A resumed run is given its state, and no prompt."""
    return given if isinstance(given, str | list) else None


class _RunnerRun(AgentRun):
    source, control_flow = "openai_agents", _TRIPWIRES
    reads: ClassVar[Mapping[str, Any]] = {
        "name": "starting_agent.name",
        "prompt": (lambda input: _prompt_in(input), "input"),
        "session_id": "session.session_id",
        "traced": _is_traced,
        "answer": lambda result: result.final_output,
    }


class _StreamedRun(_RunnerRun):
    """The task that fills a streamed result's queue."""

    reads: ClassVar[Mapping[str, Any]] = {
        **_RunnerRun.reads,
        "prompt": (lambda starting_input: _prompt_in(starting_input), "starting_input"),
        "answer": lambda streamed_result: streamed_result.final_output,
    }

    def before(self) -> None:
        super().before()
        if "prompt" in self.rewritable:
            self.arguments["streamed_result"].input = self.data.prompt

    def denied(self, denial: HookDenied) -> Any:
        """Mark the end of the queue first. The reader waits there, and only then sees errors."""
        from agents.run_internal.run_steps import QueueCompleteSentinel

        result = self.arguments["streamed_result"]
        result.is_complete = True
        result._event_queue.put_nowait(QueueCompleteSentinel())
        raise denial


class HandedTo(AgentRun):
    """The part of a run that an agent does after a hand-off. It is a run inside the whole one."""

    source, control_flow = "openai_agents", _TRIPWIRES

    def fields(self) -> Mapping[str, Any]:
        whole = self.arguments.get("whole")
        self.is_traced = bool(whole and whole.is_traced)
        return self.run(self.instance.name, whole.data.prompt if whole else "")

    def returned(self, result: Any) -> None:
        self.set(response=result)


_handed_to: ContextVar[list[HandedTo]] = ContextVar("otelhooks_openai_agents_handed_to")
"""Holds the run of the agent that has taken over, from its first turn to its last."""


async def _run(kind: type[_RunnerRun], wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
    unfinished: list[HandedTo] = []
    try:
        with holding(_handed_to, unfinished):
            result = await kind.awaiting(wrapped, instance, args, kwargs)
    except BaseException as error:
        for part in unfinished:
            await part.end(error=error)
        raise
    for part in unfinished:
        await part.end(is_late=True)
    return result


async def _take_a_turn(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    agent = arguments_of(wrapped, args, kwargs)["bindings"].public_agent
    unfinished, whole = _handed_to.get([]), _RunnerRun.current()
    is_new = not unfinished and whole and agent is not whole.arguments["starting_agent"]
    if is_new and (new := HandedTo.of(agent, whole=whole)) is not None:
        await new.start()
        unfinished.append(new)
    if not unfinished:
        return await wrapped(*args, **kwargs)
    with unfinished[0].inside():
        turn = await wrapped(*args, **kwargs)
    if type(turn.next_step).__name__ != "NextStepRunAgain":
        await unfinished.pop().end(field(turn.next_step, "output"))
    return turn


class _AgentsRequest(ModelRequest):
    source = "openai_agents"
    sent_by_clients = (
        "agents.extensions.models.litellm_model:LitellmModel",
        "agents.models.openai_chatcompletions:OpenAIChatCompletionsModel",
        "agents.models.openai_responses:OpenAIResponsesModel",
    )

    reads: ClassVar[Mapping[str, Any]] = {
        "model": lambda self: str(getattr(self, "model", type(self).__name__)),
        "messages": lambda operation: operation.arguments.get("input"),
        "system_prompt": lambda operation: operation.arguments.get("system_instructions"),
        "response": lambda result: "".join(text_of(field(i, "content")) for i in result.output),
        "tool_calls": lambda result: [i for i in result.output if i.type == "function_call"],
        "usage": "result.usage",
    }

    def chunk(self, chunk: Any) -> None:
        if chunk.type == "response.completed":
            self.returned(chunk.response)
            self.is_whole = True


async def _unless_denied(should_retry: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Whatever the program's retry policy says, a denied answer must not be paid for again."""
    if isinstance(kwargs.get("error"), HookDenied):
        kwargs = {**kwargs, "retry_policy": None}
    return await should_retry(*args, **kwargs)


_LOOP = "agents.run_internal.run_loop"
SEAMS = [
    Seam("agents.run:AgentRunner", "run", partial(_run, _RunnerRun), guards=True),
    Seam(_LOOP, "start_streaming", partial(_run, _StreamedRun), everywhere=True, guards=True),
    Seam(_LOOP, "run_single_turn", _take_a_turn, everywhere=True, guards=True),
    Seam(_LOOP, "run_single_turn_streamed", _take_a_turn, everywhere=True, guards=True),
    Seam("agents.run_internal.model_retry", "_evaluate_retry", _unless_denied),
    in_subclasses(
        "agents.models.interface:Model",
        get_response=_AgentsRequest.awaiting,
        stream_response=_AgentsRequest.async_generator,
    ),
]
