"""Pydantic AI's runs, and those of its models that use no client that we cover."""

from collections.abc import Mapping
from typing import Any

from otelhooks.kit import AgentRun, ModelRequest, Seam, in_subclasses, text_of


class _Run(AgentRun):
    source = "pydantic_ai"

    def fields(self) -> Mapping[str, Any]:
        capabilities: list[Any] = []
        self.instance.run_capability.apply(capabilities.append)
        self.is_traced = any(type(each).__name__ == "Instrumentation" for each in capabilities)
        prompt = self.instance.user_prompt_node.user_prompt
        self.rewritable = ("prompt",) if isinstance(prompt, str) else ()
        said = _as_messages(self.instance.state.message_history) if prompt is None else None
        return self.run(self.instance.agent_name, said or text_of(prompt))

    def before(self) -> None:
        if self.rewritable:
            run = self.instance
            run.user_prompt_node.user_prompt = run.graph_deps.prompt = self.data.prompt

    def returned(self, result: Any) -> None:
        if result.result is not None:
            self.set(response=result.result.output)


class _Request(ModelRequest):
    source = "pydantic_ai"
    sent_by_clients = (
        "pydantic_ai.models.anthropic:AnthropicModel",
        "pydantic_ai.models.bedrock:BedrockConverseModel",
        "pydantic_ai.models.google:GoogleModel",
        "pydantic_ai.models.openai:OpenAIChatModel",
        "pydantic_ai.models.openai:OpenAIResponsesModel",
    )

    def route(self) -> str | None:
        is_a_wrapper = {"wrapped", "models"} & vars(self.instance).keys()
        return self.PASSES_ON if is_a_wrapper else super().route()

    def fields(self) -> Mapping[str, Any]:
        model = self.instance
        messages = _as_messages(next(iter(self.arguments.values())))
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


def _as_messages(history: Any) -> list[dict[str, Any]]:
    return [message for each in history for part in each.parts if (message := _as_message(part))]


def _as_message(part: Any) -> dict[str, Any] | None:
    if part.part_kind == "tool-return":
        return {"role": "tool", "tool_call_id": part.tool_call_id, "content": part.content}
    role = _ROLES.get(part.part_kind)
    return {"role": role, "content": text_of(part.content)} if role else None


SEAMS = [
    # Not `Agent.iter`, which names the agent after a variable in its caller's frame.
    Seam("pydantic_ai.agent:_PreparedAgentRun", "open", _Run.async_context),
    in_subclasses(
        "pydantic_ai.models:Model",
        request=_Request.awaiting,
        request_stream=_Request.async_context,
    ),
]
