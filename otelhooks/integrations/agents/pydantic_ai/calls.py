"""Pydantic AI's runs, and those of its models that use no client that we cover."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from otelhooks.kit import AgentRun, LiveSession, ModelRequest, in_subclasses, text_of


class _PreparedRun(AgentRun):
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


_WRAPPERS = (
    "pydantic_ai.embeddings.instrumented:InstrumentedEmbeddingModel",
    "pydantic_ai.embeddings.wrapper:WrapperEmbeddingModel",
    "pydantic_ai.models.concurrency:ConcurrencyLimitedModel",
    "pydantic_ai.models.fallback:FallbackModel",
    "pydantic_ai.models.instrumented:InstrumentedModel",
    "pydantic_ai.models.wrapper:WrapperModel",
)
"""Their own methods only call another model. A subclass's may send a request of its own."""


class _PydanticRequest(ModelRequest):
    source = "pydantic_ai"
    sent_by_clients: ClassVar[Collection[str]] = (
        "pydantic_ai.models.anthropic:AnthropicModel",
        "pydantic_ai.models.bedrock:BedrockConverseModel",
        "pydantic_ai.models.google:GoogleModel",
        "pydantic_ai.models.openai._chat_model:OpenAIChatModel",
        "pydantic_ai.models.openai._responses_model:OpenAIResponsesModel",
    )

    def route(self) -> str | None:
        return self.PASSES_ON if (route := super().route()) in _WRAPPERS else route

    def fields(self) -> Mapping[str, Any]:
        model = self.instance
        messages = _as_messages(self.first_argument())
        return self.request(model.model_name, model.system, messages)

    def returned(self, result: Any) -> None:
        answer = result.get() if hasattr(result, "__aiter__") else result
        calls = [
            {"id": call.tool_call_id, "name": call.tool_name, "arguments": call.args}
            for call in answer.tool_calls
        ]
        self.set(response=answer.text, tool_calls=calls, usage=answer.usage)
        self.set(finish_reason=answer.finish_reason, response_model=answer.model_name)


class _PydanticEmbeddings(_PydanticRequest):
    sent_by_clients = (
        "pydantic_ai.embeddings.bedrock:BedrockEmbeddingModel",
        "pydantic_ai.embeddings.google:GoogleEmbeddingModel",
        "pydantic_ai.embeddings.openai:OpenAIEmbeddingModel",
    )

    def fields(self) -> Mapping[str, Any]:
        model, texts = self.instance, self.first_argument()
        return self.request_for_texts(model.model_name, model.system, texts, operation="embeddings")

    def returned(self, result: Any) -> None:
        self.set(usage=result.usage)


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
    _PreparedRun.at("pydantic_ai.agent:_PreparedAgentRun.open"),
    LiveSession.at("pydantic_ai.agent:Agent._open_realtime_session"),
    in_subclasses("pydantic_ai.embeddings.base:EmbeddingModel", embed=_PydanticEmbeddings.awaiting),
    in_subclasses(
        "pydantic_ai.models:Model",
        request=_PydanticRequest.awaiting,
        request_stream=_PydanticRequest.async_context,
    ),
]
