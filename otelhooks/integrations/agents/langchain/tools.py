"""LangChain's tools."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from otelhooks.integrations.agents.langchain.hooks import CONTROL_FLOW
from otelhooks.kit import ToolCall, field, is_traced_by_another, seams, text_of


class _Tool(ToolCall):
    source, control_flow = "langchain", CONTROL_FLOW

    def fields(self) -> Mapping[str, Any]:
        tool, given = self.instance, self.arguments["tool_input"]
        properties = {}
        with suppress(Exception):  # Its arguments may have no JSON schema.
            properties = tool.args
        if not isinstance(given, dict):
            given = {next(iter(properties), "input"): given}
        arguments = tool._filter_injected_args(given)
        self._injected = {name: value for name, value in given.items() if name not in arguments}
        self._call_id = self.arguments.get("tool_call_id")
        return self.tool(tool.name, arguments, self._call_id, {"properties": properties})

    def has_span(self) -> bool:
        return not is_traced_by_another("langchain_core")

    def pass_on(self, arguments: dict[str, Any]) -> None:
        was_text = isinstance(self.arguments["tool_input"], str) and len(arguments) == 1
        wanted = arguments.popitem()[1] if was_text else {**arguments, **self._injected}
        self.replace("tool_input", wanted)

    def output_of(self, result: Any) -> Any:
        message = self._message = self._message_in(result)
        if message is not None and message.status == "error":
            self.failed(text_of(message.content))
        return result if message is None else message.content

    def with_output(self, result: Any, output: Any) -> Any:
        if (old := self._message) is None:
            return output
        content = output if isinstance(output, list) else str(output)
        new = old.model_copy(update={"content": content})
        if old is result:
            return new
        messages = [new if each is old else each for each in result.update["messages"]]
        return replace(result, update={**result.update, "messages": messages})

    def _message_in(self, result: Any) -> Any:
        """The `ToolMessage` in a result. A tool that steers its graph returns it in a `Command`."""
        update = field(result, ["update"]) if type(result).__name__ == "Command" else None
        messages = update.get("messages") if isinstance(update, dict) else None
        found = messages if isinstance(messages, list) else [result]
        return next((each for each in found[::-1] if hasattr(each, "tool_call_id")), None)

    def refusal(self, text: str) -> Any:
        from langchain_core.messages import ToolMessage

        if (call_id := self._call_id) is None:
            return text
        return ToolMessage(text, tool_call_id=call_id, name=self.instance.name, status="error")


SEAMS = seams("langchain_core.tools.base:BaseTool", run=_Tool.sync, arun=_Tool.awaiting)
