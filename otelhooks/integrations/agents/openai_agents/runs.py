"""Runs of the OpenAI Agents SDK, and requests to models that use no client that we cover."""

import sys
from collections.abc import Mapping
from typing import Any

from otelhooks.kit import (
    AgentRun,
    HookDenied,
    ModelRequest,
    Outcome,
    Seam,
    arguments_of,
    field,
    in_subclasses,
    is_traced_by_another,
    text_of,
)

_TRIPWIRES: dict[str, Outcome] = {
    f"{kind}GuardrailTripwireTriggered": "deny"
    for kind in ("Input", "Output", "ToolInput", "ToolOutput")
}


class _Run(AgentRun):
    source, control_flow, prompt_argument = "openai_agents", _TRIPWIRES, "input"

    def fields(self) -> Mapping[str, Any]:
        self.is_traced = _is_traced(self.arguments.get("run_config"))
        prompt = self.arguments[str(self.prompt_argument)]
        prompt = prompt if isinstance(prompt, str | list) else None  # A resumed run has no prompt.
        session_id = field(self.arguments.get("session"), "session_id")
        return self.run(self.arguments["starting_agent"].name, prompt, session_id=session_id)

    def returned(self, result: Any) -> None:
        self.set(response=result.final_output)


class _StreamedRun(_Run):
    """The task that fills a streamed result's queue."""

    prompt_argument = "starting_input"

    def before(self) -> None:
        super().before()
        if "prompt" in self.rewritable:
            self.arguments["streamed_result"].input = self.data.prompt

    def returned(self, result: Any) -> None:
        super().returned(self.arguments["streamed_result"])

    def denied(self, denial: HookDenied) -> Any:
        """Mark the end of the queue first. The reader waits there, and only then sees errors."""
        from agents.run_internal.run_steps import QueueCompleteSentinel

        result = self.arguments["streamed_result"]
        result.is_complete = True
        result._event_queue.put_nowait(QueueCompleteSentinel())
        raise denial


def _is_traced(config: Any) -> bool:
    """Whether an instrumentor makes this run's spans. It can't while the SDK's tracing is off."""
    provider = sys.modules["agents.tracing.setup"].GLOBAL_TRACE_PROVIDER
    by_logfire = type(provider).__module__.startswith("logfire.")
    if not (by_logfire or is_traced_by_another("openai-agents")):
        return False
    return not (field(config, "tracing_disabled") or (provider and provider.is_disabled()))


def _take_a_turn(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    bindings = arguments_of(wrapped, args, kwargs).get("bindings")
    if bindings is not None and (run := _Run.current()) is not None:
        run.hand_over_to(bindings.public_agent.name)
    return wrapped(*args, **kwargs)


class _Request(ModelRequest):
    source = "openai_agents"

    def fields(self) -> Mapping[str, Any] | None:
        model = self.instance
        is_by_websocket = type(model).__name__.endswith("WSModel")
        if self.is_seen_at_its_client(model) and not is_by_websocket:
            return None
        instructions, said = self.arguments.get("system_instructions"), self.arguments.get("input")
        messages = [{"role": "user", "content": said}] if isinstance(said, str) else said or []
        name = str(getattr(model, "model", type(model).__name__))
        return self.request(name, None, messages, system_prompt=instructions)

    def returned(self, result: Any) -> None:
        text = "".join(text_of(field(item, "content")) for item in result.output)
        calls = [item for item in result.output if item.type == "function_call"]
        self.set(response=text, tool_calls=calls, usage=result.usage)

    def chunk(self, chunk: Any) -> None:
        if chunk.type == "response.completed":
            self.returned(chunk.response)
            self.is_whole = True


_LOOP = "agents.run_internal.run_loop"
SEAMS = [
    Seam("agents.run:AgentRunner", "run", _Run.awaiting),
    Seam(_LOOP, "start_streaming", _StreamedRun.awaiting, everywhere=True),
    Seam(_LOOP, "run_single_turn", _take_a_turn, everywhere=True),
    Seam(_LOOP, "run_single_turn_streamed", _take_a_turn, everywhere=True),
    in_subclasses(
        "agents.models.interface:Model",
        get_response=_Request.awaiting,
        stream_response=_Request.async_generator,
    ),
]
