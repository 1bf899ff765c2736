"""Strands' runs, tools, and those of its models that use no client that we cover."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from otelhooks.kit import AgentRun, ModelRequest, Seam, ToolCall, libraries_have_spans, text_of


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


class _Tool(ToolCall):
    source, control_flow = "strands", {"InterruptException": "ask"}

    def fields(self) -> Mapping[str, Any] | None:
        tool, self._use = self.arguments["ctx"].tool, self.arguments["ctx"].tool_use
        if tool is None or tool.tool_type == "structured_output":
            return None
        given, schema = self._use["input"], tool.tool_spec["inputSchema"].get("json")
        arguments = given if isinstance(given, dict) else {"input": given}
        return self.tool(tool.tool_name, arguments, self._use.get("toolUseId"), schema)

    def has_span(self) -> bool:
        """Strands makes none for a tool that the program calls directly."""
        return not libraries_have_spans() or AgentRun.current() is None

    def pass_on(self, arguments: dict[str, Any]) -> None:
        use = {**self._use, "input": arguments}
        self.replace("ctx", replace(self.arguments["ctx"], tool_use=use))

    def chunk(self, chunk: Any) -> None:
        if type(chunk).__name__ == "ToolInterruptEvent":
            self.ends_as("ask")
            self.is_whole = True

    def is_last(self, chunk: Any) -> bool:
        return type(chunk).__name__ == "ToolResultEvent"

    def output_of(self, result: Any) -> Any:
        blocks = result.tool_result["content"]
        if result.tool_result["status"] == "error":
            self.failed(result.exception or text_of(blocks))
        return text_of(blocks) if all("text" in block for block in blocks) else blocks

    def with_output(self, result: Any, output: Any) -> Any:
        blocks = output if isinstance(output, list) else [{"text": str(output)}]
        return type(result)({**result.tool_result, "content": blocks}, result.exception)

    def refusal(self, text: str) -> Any:
        from strands.types._events import ToolResultEvent

        call_id = str(self._use.get("toolUseId"))
        return ToolResultEvent(
            {"toolUseId": call_id, "status": "error", "content": [{"text": text}]}
        )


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

    def is_last(self, chunk: Any) -> bool:
        return "stop" in chunk

    def returned(self, result: Any) -> None:
        reason, message, usage, *_ = result["stop"]
        uses = [block["toolUse"] for block in message["content"] if "toolUse" in block]
        calls = [{"id": u["toolUseId"], "name": u["name"], "arguments": u["input"]} for u in uses]
        text = text_of(message["content"])
        self.set(response=text, tool_calls=calls, usage=usage, finish_reason=reason)


SEAMS = [
    Seam("strands.agent.agent:Agent", "stream_async", _Run.async_generator),
    Seam("strands.tools.executors._executor", "_run_tool", _Tool.async_generator),
    Seam("strands.models._model_proxy:ModelProxy", "stream", _Request.async_generator),
]
