"""An ADK agent's runs, and its requests to models."""

import asyncio
from collections.abc import Mapping
from typing import Any

from otelhooks.kit import (
    AgentRun,
    ModelRequest,
    NoRetry,
    field,
    in_subclasses,
    libraries_have_spans,
)

_ASKED_FURTHER_DOWN = (
    "google.adk.live._cascade_live:CascadeLive",
    "google.adk.models._fallback_model:FallbackModel",
    "google.adk.models.google_llm:Gemini",
)
"""Their `connect` opens another model's session, or a WebSocket that we read."""


class AdkRun(AgentRun):
    def fields(self) -> Mapping[str, Any]:
        self.is_traced = libraries_have_spans()
        self.loop = asyncio.get_running_loop()
        context = self.arguments["parent_context"]
        said = [_as_message(context.user_content)] if context.user_content else []
        return self.run(self.instance.name, said, session_id=context.session.id)

    def chunk(self, chunk: Any) -> None:
        """Count the run as complete where readers stop: at the final response, or a transfer."""
        self.is_whole = chunk.is_final_response() or bool(chunk.actions.transfer_to_agent)


class _AdkRequest(ModelRequest):
    source = "google_adk"
    sent_by_clients = (
        "google.adk.integrations.openai._openai_llm:OpenAILlm",
        "google.adk.integrations.openai._openai_responses_llm:OpenAIResponsesLlm",
        "google.adk.models._fallback_model:FallbackModel",
        "google.adk.models.anthropic_llm:AnthropicLlm",
        "google.adk.models.google_llm:Gemini",
        "google.adk.models.lite_llm:LiteLlm",
    )

    def fields(self) -> Mapping[str, Any]:
        request = self.first_argument()
        messages = [_as_message(content) for content in request.contents]
        provider = "gcp.gemini" if "gemini" in self.instance.model else None
        return self.request(request.model or self.instance.model, provider, messages)

    def is_last(self, chunk: Any) -> bool:
        """End the request at its full answer. ADK runs the tools before it reads any further."""
        return not chunk.partial

    def returned(self, result: Any) -> None:
        parts = field(result.content, "parts") or []
        calls = [part.function_call for part in parts if part.function_call]
        self.set(
            response=_text(parts),
            tool_calls=[{"id": c.id, "name": c.name, "arguments": c.args} for c in calls],
            usage=result.usage_metadata,
            finish_reason=result.finish_reason and result.finish_reason.value.lower(),
        )


class _LiveConnection(_AdkRequest):
    """A live session that we can't read. Guards are asked about its history, before it opens."""

    def route(self) -> str | None:
        return self.PASSES_ON if self.route_of(self._function) in _ASKED_FURTHER_DOWN else None

    def returned(self, result: Any) -> None:
        """The result is the connection, which has no one answer."""


def _as_message(content: Any) -> dict[str, Any]:
    role = "assistant" if content.role == "model" else "user"
    return {"role": role, "content": _text(content.parts or [])}


def _text(parts: list[Any]) -> str:
    return "".join(part.text for part in parts if part.text and not part.thought)


_AGENT = "google.adk.agents.base_agent:BaseAgent"
SEAMS = [
    NoRetry("google.adk.workflow._retry_config:RetryConfig.should_retry"),
    AdkRun.at(f"{_AGENT}.run_async", f"{_AGENT}.run_live"),
    in_subclasses(
        "google.adk.models.base_llm:BaseLlm",
        generate_content_async=_AdkRequest.async_generator,
        connect=_LiveConnection.async_context,
    ),
]
