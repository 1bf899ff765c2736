"""The tools that the `anthropic` client's runners call in this process."""

from collections.abc import Mapping
from typing import Any

from otelhooks.kit import Seam, ToolCall, field, libraries_have_spans, text_of


def traces_itself(client: object) -> bool:
    return getattr(client, "_tracer", None) is not None and libraries_have_spans()


class _Tool(ToolCall):
    source = "anthropic"

    def fields(self) -> Mapping[str, Any]:
        use, schema = self.arguments["tool_use"], field(self.arguments["tool"], ["input_schema"])
        return self.tool(use.name, use.input, use.id, schema)

    def has_span(self) -> bool:
        return not traces_itself(self.instance._client)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.replace("tool_use", self.arguments["tool_use"].model_copy(update={"input": arguments}))

    def output_of(self, result: Any) -> Any:
        if result.get("is_error"):
            self.failed(text_of(result["content"]))
        return result["content"]

    def with_output(self, result: Any, output: Any) -> Any:
        return {**result, "content": output if isinstance(output, list) else str(output)}

    def refusal(self, text: str) -> Any:
        call_id = self.arguments["tool_use"].id
        return {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": True}


_RUNNERS = "anthropic.lib.tools._beta_runner"
SEAMS = [
    Seam(f"{_RUNNERS}:BaseSyncToolRunner", "_run_tool", _Tool.sync),
    Seam(f"{_RUNNERS}:BaseAsyncToolRunner", "_run_tool", _Tool.awaiting),
]
