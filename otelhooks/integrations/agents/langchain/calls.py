"""A graph's runs, LangChain's tools, and those of its models that use no client that we cover."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from otelhooks.integrations.agents.langchain.hooks import CONTROL_FLOW
from otelhooks.kit import (
    AgentRun,
    ModelRequest,
    ToolCall,
    field,
    in_subclasses,
    is_traced_by_another,
    seams,
    text_of,
)


class _Run(AgentRun):
    source, control_flow = "langchain", CONTROL_FLOW

    def fields(self) -> Mapping[str, Any]:
        self.is_traced = is_traced_by_another("langchain_core")
        state, config = self.arguments["input"], self.arguments.get("config") or {}
        given = (state.get("messages") if isinstance(state, dict) else None) or []
        self._given = given if isinstance(given, list) else [given]
        messages = _as_dicts(self._given)
        if messages and messages[-1]["role"] == "user" and isinstance(messages[-1]["content"], str):
            self.rewritable, self._prompt = ("prompt",), messages[-1]["content"]
        thread = (config.get("configurable") or {}).get("thread_id")
        return self.run(self.instance.get_name(), messages, session_id=thread and str(thread))

    def before(self) -> None:
        if self.rewritable and self.data.prompt != self._prompt:
            messages = [*self._given[:-1], {"role": "user", "content": self.data.prompt}]
            self.replace("input", {**self.arguments["input"], "messages": messages})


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
        if _is_a_message(result) and result.status == "error":
            self.failed(text_of(result.content))
        return result.content if _is_a_message(result) else result

    def with_output(self, result: Any, output: Any) -> Any:
        if not _is_a_message(result):
            return output
        content = output if isinstance(output, list) else str(output)
        return result.model_copy(update={"content": content})

    def refusal(self, text: str) -> Any:
        from langchain_core.messages import ToolMessage

        if (call_id := self._call_id) is None:
            return text
        return ToolMessage(text, tool_call_id=call_id, name=self.instance.name, status="error")


class _Request(ModelRequest):
    source = "langchain"

    _whole: Any = None

    def fields(self) -> Mapping[str, Any] | None:
        if self.is_seen_at_its_client(self.instance):
            return None
        about, messages = self.instance._get_ls_params(), next(iter(self.arguments.values()))
        name = about.get("ls_model_name") or self.instance.get_name()
        return self.request(name, about.get("ls_provider"), _as_dicts(messages))

    def has_span(self) -> bool:
        return not is_traced_by_another("langchain_core")

    def returned(self, result: Any) -> None:
        self._whole = result.generations[0]
        self.stream_ended()

    def chunk(self, chunk: Any) -> None:
        self._whole = chunk if self._whole is None else self._whole + chunk

    def stream_ended(self) -> None:
        if self._whole is not None:
            message = self._whole.message
            about = {**message.response_metadata, **(self._whole.generation_info or {})}
            self.set(
                response=text_of(message.content),
                tool_calls=field(message, ["tool_calls"]) or [],
                usage=field(message, ["usage_metadata"]),
                finish_reason=field(about, ["finish_reason", "stopReason", "done_reason"]),
            )


def _is_a_message(result: object) -> bool:
    return hasattr(result, "tool_call_id")


def _as_dicts(messages: list[Any]) -> list[dict[str, Any]]:
    """A graph of the user's own may keep anything under that name."""
    from langchain_core.messages import convert_to_openai_messages

    try:
        return list(convert_to_openai_messages(messages))
    except Exception:
        return []


SEAMS = [
    *seams("langgraph.pregel.main:Pregel", stream=_Run.generator, astream=_Run.async_generator),
    *seams("langchain_core.tools.base:BaseTool", run=_Tool.sync, arun=_Tool.awaiting),
    in_subclasses(
        "langchain_core.language_models.chat_models:BaseChatModel",
        _generate=_Request.sync,
        _agenerate=_Request.awaiting,
        _stream=_Request.generator,
        _astream=_Request.async_generator,
    ),
]
