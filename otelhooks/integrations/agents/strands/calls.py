"""Strands' runs, and those of its models that use no client that we cover."""

import json
from typing import Any

from otelhooks.kit import (
    AgentRun,
    HookDenied,
    ModelRequest,
    Seam,
    after,
    libraries_have_spans,
    plain,
    text_of,
)


class _StreamingRun(AgentRun):
    def chunk(self, chunk: Any) -> None:
        if "result" in chunk:
            self.set(response=text_of(chunk["result"].message["content"]))
            self.is_whole = True


def _prompt(prompt: Any) -> Any:
    """It is text, a list of messages, or the blocks of one message."""
    is_blocks = isinstance(prompt, list) and not all("role" in each for each in prompt)
    return [{"role": "user", "content": prompt}] if is_blocks else prompt


class _ProxiedRequest(ModelRequest):
    """A call of the proxy that is in front of each model."""

    sent_by_clients = (
        "strands.models.anthropic:AnthropicModel",
        "strands.models.bedrock:BedrockModel",
        "strands.models.gemini:GeminiModel",
        "strands.models.litellm:LiteLLMModel",
        "strands.models.ollama:OllamaModel",
        "strands.models.openai:OpenAIModel",
        "strands.models.openai_responses:OpenAIResponsesModel",
    )

    def route(self) -> str:
        return self.route_of(getattr(self.instance._model, self._function.__name__))

    def is_preamble(self, chunk: Any) -> bool:
        return not {"messageStart", "contentBlockStart"}.isdisjoint(chunk.get("event", ()))


def _model_id(self: Any) -> Any:
    config = self._model.get_config()
    return config.get("model_id") if isinstance(config, dict) else None


def _tool_calls(result: Any) -> list[dict[str, Any]]:
    uses = [block["toolUse"] for block in result["stop"][1]["content"] if "toolUse" in block]
    return [{"id": u["toolUseId"], "name": u["name"], "arguments": u["input"]} for u in uses]


def _never_retry_a_denial(_: Any, event: Any) -> None:
    """A router or a retry strategy would send the request again, and each answer is paid for."""
    if type(event).__name__ == "AfterModelCallEvent" and isinstance(event.exception, HookDenied):
        event.retry = False


_REQUEST: dict[str, Any] = {
    "model": _model_id,
    "provider": lambda self: type(self._model).__name__.removesuffix("Model").lower(),
    "system_prompt": "system_prompt",
}
SEAMS = [
    Seam(
        "strands.hooks.registry:HookRegistry",
        "invoke_callbacks_async",
        after(_never_retry_a_denial),
    ),
    _StreamingRun.at(
        "strands.agent.agent:Agent.stream_async",
        "strands.agent.agent:Agent.structured_output_async",
        name="self.name",
        prompt=(_prompt, "prompt"),
        traced=libraries_have_spans,
    ),
    _ProxiedRequest.at(
        "strands.models._model_proxy:ModelProxy.stream",
        **_REQUEST,
        messages="messages",
        last=lambda chunk: "stop" in chunk,
        response=lambda result: text_of(result["stop"][1]["content"]),
        tool_calls=_tool_calls,
        usage=lambda result: result["stop"][2],
        finish_reason=lambda result: result["stop"][0],
    ),
    _ProxiedRequest.at(
        "strands.models._model_proxy:ModelProxy.structured_output",
        shape="async_generator",
        **_REQUEST,
        messages="messages",
        last=lambda chunk: "output" in chunk,
        response=lambda result: json.dumps(plain(result["output"]), default=str),
    ),
]
