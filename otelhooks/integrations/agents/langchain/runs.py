"""LangGraph's runs, and requests to LangChain models whose client we don't cover."""

from collections.abc import Mapping
from typing import Any

from otelhooks.integrations.agents.langchain.hooks import CONTROL_FLOW
from otelhooks.kit import (
    AgentRun,
    ModelRequest,
    field,
    in_subclasses,
    is_traced_by_another,
    seams,
    text_of,
)


class _Run(AgentRun):
    source, control_flow = "langchain", CONTROL_FLOW

    _answer: str | None = None

    def fields(self) -> Mapping[str, Any]:
        self.is_traced = is_traced_by_another("langchain_core")
        state, config = self.arguments["input"], self.arguments.get("config") or {}
        messages = _as_dicts(_messages_in(state))
        last = messages[-1] if messages and isinstance(state, dict) else {}
        if last.get("role") == "user" and isinstance(last["content"], str):
            self.rewritable, self._prompt = ("prompt",), last["content"]
        thread = (config.get("configurable") or {}).get("thread_id")
        return self.run(self.instance.get_name(), messages, session_id=thread and str(thread))

    def before(self) -> None:
        if self.rewritable and self.data.prompt != self._prompt:
            state, given = self.arguments["input"], self.arguments["input"]["messages"]
            if isinstance(given, list):
                messages = [*given[:-1], _with_text(given[-1], self.data.prompt)]
            else:
                messages = _with_text(given, self.data.prompt)
            self.replace("input", {**state, "messages": messages})

    def chunk(self, chunk: Any) -> None:
        """Take the answer from a chunk that holds the graph's state, as `invoke` does.

        If the stream has no such chunk, the run's response stays the model's last answer.
        """
        state = chunk[-1] if isinstance(chunk, tuple) else chunk
        messages = state.get("messages") if isinstance(state, dict) else None
        if isinstance(messages, list) and messages:
            last = messages[-1]
            is_an_answer = field(last, ["type", "role"]) in ("ai", "assistant", "tool")
            self._answer = text_of(field(last, ["content"])) if is_an_answer else None

    def stream_ended(self) -> None:
        if self._answer:
            self.set(response=self._answer)


def _messages_in(state: Any) -> list[Any]:
    if type(state).__name__ == "Command":
        state = state.update
    given = state if isinstance(state, str | list) else field(state, ["messages"]) or []
    return given if isinstance(given, list) else [given]


def _with_text(message: Any, text: str) -> Any:
    """`message` with other text, in the same form: a graph's reducer may keep it as it is."""
    if isinstance(message, str):
        return text
    if isinstance(message, tuple | list):
        return type(message)((message[0], text))
    if isinstance(message, dict):
        return {**message, "content": text}
    return message.model_copy(update={"content": text})


class _Request(ModelRequest):
    source = "langchain"

    sent_by_clients = (
        "langchain_anthropic.chat_models:ChatAnthropic",
        "langchain_aws.chat_models.bedrock_converse:ChatBedrockConverse",
        "langchain_google_genai.chat_models:ChatGoogleGenerativeAI",
        "langchain_ollama.chat_models:ChatOllama",
        "langchain_openai.chat_models.azure:AzureChatOpenAI",
        "langchain_openai.chat_models.base:BaseChatOpenAI",
        "langchain_openai.chat_models.base:ChatOpenAI",
    )

    _whole: Any = None

    def fields(self) -> Mapping[str, Any]:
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


def _as_dicts(messages: list[Any]) -> list[dict[str, Any]]:
    """The messages in OpenAI's format, or none: a user's graph may keep anything in `messages`."""
    from langchain_core.messages import convert_to_openai_messages

    try:
        return list(convert_to_openai_messages(messages))
    except Exception:
        return []


SEAMS = [
    *seams("langgraph.pregel.main:Pregel", stream=_Run.generator, astream=_Run.async_generator),
    in_subclasses(
        "langchain_core.language_models.chat_models:BaseChatModel",
        _generate=_Request.sync,
        _agenerate=_Request.awaiting,
        _stream=_Request.generator,
        _astream=_Request.async_generator,
    ),
]
