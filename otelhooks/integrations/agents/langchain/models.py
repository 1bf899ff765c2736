"""LangChain's chat, text and embedding models, for requests that can't be read as they leave."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from otelhooks.integrations.agents.langchain import bindings
from otelhooks.kit import (
    ModelRequest,
    field,
    in_subclasses,
    is_traced_by_another,
    let_through,
    text_of,
)


class _LangChainRequest(ModelRequest):
    source = "langchain"

    def has_span(self) -> bool:
        return not is_traced_by_another("langchain_core")


class _ChatModel(_LangChainRequest):
    sent_by_clients = (
        "langchain_anthropic.chat_models:ChatAnthropic",
        "langchain_aws.chat_models.bedrock:ChatBedrock",
        "langchain_aws.chat_models.bedrock_converse:ChatBedrockConverse",
        "langchain_google_genai.chat_models:ChatGoogleGenerativeAI",
        "langchain_ollama.chat_models:ChatOllama",
        "langchain_openai.chat_models.azure:AzureChatOpenAI",
        "langchain_openai.chat_models.base:BaseChatOpenAI",
        "langchain_openai.chat_models.base:ChatOpenAI",
    )

    _whole: Any = None

    def fields(self) -> Mapping[str, Any]:
        about, messages = self.instance._get_ls_params(), self.first_argument()
        name = about.get("ls_model_name") or self.instance.get_name()
        return self.request(name, about.get("ls_provider"), as_dicts(messages))

    def asks_about(self, tool_name: str) -> bool:
        is_covered = bindings.is_covered(tool_name, self.arguments.get("tools"))
        return is_covered or super().asks_about(tool_name)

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


class _ChatEvents(_ChatModel):
    """A chat model's own stream of LangChain's protocol events."""

    _blocks: tuple[Any, ...] = ()

    def chunk(self, chunk: Any) -> None:
        if chunk["event"] == "content-block-finish":
            self._blocks += (chunk["content"],)

    def is_last(self, chunk: Any) -> bool:
        """Its reader stops here, and never asks for the stream's end."""
        return bool(chunk["event"] == "message-finish")

    def returned(self, result: Any) -> None:
        self.set(usage=result.get("usage"))
        self.stream_ended()

    def stream_ended(self) -> None:
        calls = [block for block in self._blocks if block.get("type") == "tool_call"]
        self.set(response=text_of(self._blocks), tool_calls=calls)


class _TextModel(_LangChainRequest):
    sent_by_clients = (
        "langchain_anthropic.llms:AnthropicLLM",
        "langchain_google_genai.llms:GoogleGenerativeAI",
        "langchain_ollama.llms:OllamaLLM",
        "langchain_openai.llms.base:BaseOpenAI",
    )

    _pieces: list[str] | None = None

    def route(self) -> str | None:
        """`LLM` has a loop over the prompts, which calls the subclass for each."""
        route = super().route()
        return self.PASSES_ON if route == "langchain_core.language_models.llms:LLM" else route

    def fields(self) -> Mapping[str, Any]:
        about = self.instance._get_ls_params()
        name = about.get("ls_model_name") or self.instance.get_name()
        return self.request_for_texts(name, about.get("ls_provider"), self.first_argument())

    def returned(self, result: Any) -> None:
        if isinstance(result, str):
            self.set(response=result)
        else:
            answers = (each.text for choices in result.generations for each in choices)
            self.set(response="\n".join(answers), usage=field(result, "llm_output.token_usage"))

    def chunk(self, chunk: Any) -> None:
        self._pieces = self._pieces or []
        self._pieces.append(chunk.text)

    def stream_ended(self) -> None:
        self.set(response="".join(self._pieces or ()))


class _EmbeddingModel(_LangChainRequest):
    sent_by_clients = (
        "langchain_aws.embeddings.bedrock:BedrockEmbeddings",
        "langchain_google_genai.embeddings:GoogleGenerativeAIEmbeddings",
        "langchain_ollama.embeddings:OllamaEmbeddings",
        "langchain_openai.embeddings.base:OpenAIEmbeddings",
    )

    def route(self) -> str | None:
        """Any other class may have a cache, so we can't count on reading its next request."""
        if not self.first_argument():
            return self.PASSES_ON
        return route if (route := super().route()) in self.sent_by_clients else None

    def has_span(self) -> bool:
        return True  # LangChain has no callback for embeddings, so its instrumentors make no span.

    def fields(self) -> Mapping[str, Any]:
        name = field(self.instance, ["model_name", "model_id", "model"])
        name = name if isinstance(name, str) else type(self.instance).__name__
        return self.request_for_texts(name, None, self.first_argument(), operation="embeddings")


def as_dicts(messages: list[Any]) -> list[dict[str, Any]]:
    """The messages in OpenAI's format, or none: a user's graph may keep anything in `messages`."""
    from langchain_core.messages import convert_to_openai_messages

    try:
        return list(convert_to_openai_messages(messages))
    except Exception as error:
        let_through(error)
        return []


_MODELS = "langchain_core.language_models"
_EVENTS = in_subclasses(
    f"{_MODELS}.chat_models:BaseChatModel",
    _stream_chat_model_events=_ChatEvents.generator,
    _astream_chat_model_events=_ChatEvents.async_generator,
)
SEAMS = [
    in_subclasses(
        f"{_MODELS}.chat_models:BaseChatModel",
        _generate=_ChatModel.sync,
        _agenerate=_ChatModel.awaiting,
        _stream=_ChatModel.generator,
        _astream=_ChatModel.async_generator,
    ),
    # The base class has no such methods, so the seam is checked by the one that looks for them.
    replace(_EVENTS, name="_iter_v2_events"),
    in_subclasses(
        f"{_MODELS}.llms:BaseLLM",
        _generate=_TextModel.sync,
        _agenerate=_TextModel.awaiting,
        _stream=_TextModel.generator,
        _astream=_TextModel.async_generator,
    ),
    in_subclasses(f"{_MODELS}.llms:LLM", _call=_TextModel.sync, _acall=_TextModel.awaiting),
    in_subclasses(
        "langchain_core.embeddings.embeddings:Embeddings",
        embed_documents=_EmbeddingModel.sync,
        embed_query=_EmbeddingModel.sync,
        aembed_documents=_EmbeddingModel.awaiting,
        aembed_query=_EmbeddingModel.awaiting,
    ),
]
