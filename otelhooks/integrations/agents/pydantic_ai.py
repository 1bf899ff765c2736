"""Pydantic AI."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from otelhooks.kit import (
    AgentRun,
    Integration,
    LibraryHooks,
    ModelRequest,
    Outcome,
    Seam,
    ToolCall,
    in_subclasses,
    text_of,
)

_PAUSES: dict[str, Outcome] = {"ApprovalRequired": "ask", "CallDeferred": "ask"}
_CONTROL_FLOW: dict[str, Outcome] = {
    "SkipToolExecution": "deny",
    "SkipModelRequest": "deny",
    "ModelRetry": "deny",
    "ToolFailed": "deny",
    "SkipToolValidation": "allow",
    "RetryModelRequest": "allow",
}
_hooks = LibraryHooks("pydantic_ai", ["pydantic_ai"], _PAUSES | _CONTROL_FLOW)
_OF_CAPABILITIES = r"(before|after|wrap|on|prepare)_\w+|process_history|handle_deferred_tool_calls"


def _time(name: str, hook: Any) -> Any:
    inner = "stream" if name.endswith("_stream") else "handler" if "wrap_" in name else None
    return _hooks.timed(name, hook, inner=inner, is_frequent=name == "on_event")


def _registered(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    return [replace(entry, func=_time(args[0], entry.func)) for entry in wrapped(*args, **kwargs)]


class _Run(AgentRun):
    source = "pydantic_ai"

    def fields(self) -> Mapping[str, Any]:
        capabilities: list[Any] = []
        self.instance.run_capability.apply(capabilities.append)
        self.is_traced = any(type(each).__name__ == "Instrumentation" for each in capabilities)
        prompt = self.instance.user_prompt_node.user_prompt
        self.rewritable = ("prompt",) if isinstance(prompt, str) else ()
        return self.run(self.instance.agent_name, text_of(prompt))

    def before(self) -> None:
        if self.rewritable:
            self.instance.user_prompt_node.user_prompt = self.data.prompt

    def returned(self, result: Any) -> None:
        if result.result is not None:
            self.set(response=result.result.output)


class _Tool(ToolCall):
    source, control_flow = "pydantic_ai", _PAUSES

    def fields(self) -> Mapping[str, Any] | None:
        validated = self.arguments["validated"]
        definition, call_id = validated.tool.tool_def, validated.call.tool_call_id
        if definition.kind == "output":  # That is how the model gives a structured answer.
            return None
        schema = definition.parameters_json_schema
        return self.tool(definition.name, validated.validated_args, call_id, schema)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.replace("validated", replace(self.arguments["validated"], validated_args=arguments))

    def refusal(self, text: str) -> Any:
        """The library must hear of a tool that did not run, for its count of calls."""
        from pydantic_ai.exceptions import SkipToolExecution

        if "tool_output" in self.results:
            return text
        raise SkipToolExecution(text)


class _Request(ModelRequest):
    source = "pydantic_ai"

    def fields(self) -> Mapping[str, Any] | None:
        model = self.instance
        if self.is_seen_at_its_client(model) or {"wrapped", "models"} & vars(model).keys():
            return None
        parts = (part for each in next(iter(self.arguments.values())) for part in each.parts)
        messages = [message for part in parts if (message := _as_message(part))]
        return self.request(model.model_name, model.system, messages)

    def returned(self, result: Any) -> None:
        answer = result.get() if hasattr(result, "__aiter__") else result
        calls = [
            {"id": call.tool_call_id, "name": call.tool_name, "arguments": call.args}
            for call in answer.tool_calls
        ]
        self.set(response=answer.text, tool_calls=calls, usage=answer.usage)
        self.set(finish_reason=answer.finish_reason, response_model=answer.model_name)


_ROLES = {"system-prompt": "system", "user-prompt": "user", "text": "assistant"}


def _as_message(part: Any) -> dict[str, Any] | None:
    if part.part_kind == "tool-return":
        return {"role": "tool", "tool_call_id": part.tool_call_id, "content": part.content}
    role = _ROLES.get(part.part_kind)
    return {"role": role, "content": text_of(part.content)} if role else None


INTEGRATION = Integration(
    "pydantic_ai",
    packages=["pydantic_ai"],
    seams=[
        Seam("pydantic_ai.capabilities.hooks:Hooks", "_get", _registered),
        _hooks.overrides(
            "pydantic_ai.capabilities.abstract:AbstractCapability", _OF_CAPABILITIES, _time
        ),
        # Not `Agent.iter`, which names the agent after a variable in its caller's frame.
        Seam("pydantic_ai.agent:_PreparedAgentRun", "open", _Run.async_context),
        Seam("pydantic_ai.tool_manager:ToolManager", "_raw_execute", _Tool.awaiting),
        in_subclasses(
            "pydantic_ai.models:Model",
            request=_Request.awaiting,
            request_stream=_Request.async_context,
        ),
    ],
    versions={"pydantic-ai-slim": "==2.82.*"},
)
