"""Strands' runs, and those of its models that use no client that we cover."""

import json
from collections.abc import Mapping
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


class _Run(AgentRun):
    source, prompt_argument = "strands", "prompt"

    def fields(self) -> Mapping[str, Any]:
        self.is_traced = libraries_have_spans()
        prompt = self.arguments.get("prompt")
        if isinstance(prompt, list) and not all("role" in each for each in prompt):
            prompt = [{"role": "user", "content": prompt}]
        return self.run(self.instance.name, prompt)

    def chunk(self, chunk: Any) -> None:
        if "result" in chunk:
            self.set(response=text_of(chunk["result"].message["content"]))
            self.is_whole = True


class _Request(ModelRequest):
    source = "strands"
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
        return self.route_of(self.instance._model.stream)

    def fields(self) -> Mapping[str, Any]:
        model = self.instance._model
        config, provider = model.get_config(), type(model).__name__.removesuffix("Model").lower()
        name = config.get("model_id") if isinstance(config, dict) else None
        system_prompt = self.arguments.get("system_prompt")
        return self.request(name, provider, self.arguments["messages"], system_prompt=system_prompt)

    def is_preamble(self, chunk: Any) -> bool:
        return not {"messageStart", "contentBlockStart"}.isdisjoint(chunk.get("event", ()))

    def is_last(self, chunk: Any) -> bool:
        return "stop" in chunk

    def returned(self, result: Any) -> None:
        reason, message, usage, *_ = result["stop"]
        uses = [block["toolUse"] for block in message["content"] if "toolUse" in block]
        calls = [{"id": u["toolUseId"], "name": u["name"], "arguments": u["input"]} for u in uses]
        text = text_of(message["content"])
        self.set(response=text, tool_calls=calls, usage=usage, finish_reason=reason)


class _StructuredRequest(_Request):
    def route(self) -> str:
        return self.route_of(self.instance._model.structured_output)

    def is_last(self, chunk: Any) -> bool:
        return "output" in chunk

    def returned(self, result: Any) -> None:
        self.set(response=json.dumps(plain(result["output"]), default=str))


def _never_retry_a_denial(_: Any, event: Any) -> None:
    """A router or a retry strategy would send the request again, and each answer is paid for."""
    if type(event).__name__ == "AfterModelCallEvent" and isinstance(event.exception, HookDenied):
        event.retry = False


SEAMS = [
    Seam(
        "strands.hooks.registry:HookRegistry",
        "invoke_callbacks_async",
        after(_never_retry_a_denial),
    ),
    Seam("strands.agent.agent:Agent", "structured_output_async", _Run.awaiting),
    Seam(
        "strands.models._model_proxy:ModelProxy",
        "structured_output",
        _StructuredRequest.async_generator,
    ),
    Seam("strands.agent.agent:Agent", "stream_async", _Run.async_generator),
    Seam("strands.models._model_proxy:ModelProxy", "stream", _Request.async_generator),
]
