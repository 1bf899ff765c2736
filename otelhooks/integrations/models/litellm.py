"""LiteLLM. Most of its requests are read by `wire/` as they are sent, and the rest here."""

import inspect
import sys
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar

from otelhooks.kit import (
    ClientCall,
    Integration,
    ModelRequest,
    RaisesDenial,
    Seam,
    field,
    is_traced_by_another,
    seams,
)
from otelhooks.wire.formats.answer import Answer
from otelhooks.wire.formats.chat import ChatCompletions
from otelhooks.wire.formats.embeddings import Embeddings
from otelhooks.wire.formats.format import CONTENT, SETTINGS, Format
from otelhooks.wire.formats.messages import AnthropicMessages
from otelhooks.wire.framing import Lines

_TRACING_CALLBACKS = ("otel", "logfire", "arize", "arize_phoenix", "OpenTelemetry")
_READ_AT_THE_WIRE = ("openai", "azure", "gemini", "vertex_ai", "bedrock", "ollama", "ollama_chat")
_ASYNC_FLAGS = ("acompletion", "aembedding", "is_async")


def _provider_of(model: object, named: object) -> str | None:
    prefix, slash, _ = str(model).partition("/")
    known = sys.modules["litellm"].model_cost.get(str(model), {}).get("litellm_provider")
    return str(named or (prefix if slash else known or "").partition("-")[0]) or None


class _LiteLLMCall(ClientCall):
    source = "litellm"

    def provider(self) -> str | None:
        if self.instance is not None:  # A router's model is only the name of a group.
            return None
        model = self.kwargs.get("model") or next(iter(self.args), None)
        return _provider_of(model, self.kwargs.get("custom_llm_provider"))

    def has_span(self) -> bool:
        return _has_span()


def _has_span() -> bool:
    """False if LiteLLM's own callbacks, or another instrumentor, make spans of its requests."""
    litellm = sys.modules["litellm"]
    callbacks = (*litellm.callbacks, *litellm.success_callback)
    names = (each if isinstance(each, str) else type(each).__name__ for each in callbacks)
    return not (
        any(name in _TRACING_CALLBACKS for name in names) or is_traced_by_another("litellm")
    )


class _LiteLLMCompletion(ModelRequest):
    """A request as LiteLLM's function gets it, for when the wire doesn't see it being sent."""

    source, rewritable = "litellm", (*SETTINGS, *CONTENT)
    sent_by_clients: ClassVar[tuple[str, ...]] = (
        *_READ_AT_THE_WIRE,
        "anthropic",
        "mistral",
        "openrouter",
        "text",
    )
    format: ClassVar[Format] = ChatCompletions()

    _answer: Answer | None = None

    def route(self) -> str | None:
        asked, outer = self.arguments, type(self).current()
        is_seen = outer is not None and outer.arguments.get("model") == asked.get("model")
        # Its async functions call the sync ones, and each fallback is a call of its own.
        if is_seen or asked.get("fallbacks") or any(map(asked.get, _ASYNC_FLAGS)):
            return self.PASSES_ON
        if asked.get("mock_response") is not None or asked.get("mock_tool_calls"):
            return None
        provider = self._provider()
        is_compatible = provider in sys.modules["litellm"].openai_compatible_providers
        return "openai" if is_compatible else provider or "unknown"

    def _provider(self) -> str | None:
        return _provider_of(self.arguments.get("model"), self.arguments.get("custom_llm_provider"))

    def fields(self) -> Mapping[str, Any]:
        self._offered = self.format.fields(self.arguments)
        # Hooks get the name that the provider gets, as they do for a request that the wire reads.
        provider, slash, name = str(self._offered["model"]).partition("/")
        is_prefixed = slash and provider in sys.modules["litellm"].provider_list
        self._prefix = provider + slash if is_prefixed else ""
        self._offered["model"] = name if is_prefixed else self._offered["model"]
        about = {"provider": self._provider(), "operation": self.format.operation}
        return self.request(**self._offered, **about)

    def before(self) -> None:
        changes = {k: getattr(self.data, k) for k in self._offered}
        changes = {k: value for k, value in changes.items() if value != self._offered[k]}
        if not changes:
            return
        if "model" in changes:
            changes["model"] = self._prefix + changes["model"]
        body = {k: deepcopy(v) if isinstance(v, list) else v for k, v in self.arguments.items()}
        self.format.change(body, changes)
        for name, value in body.items():
            self.replace(name, value)

    def is_from_a_cache(self, result: Any) -> bool:
        is_streamed = field(result, "custom_llm_provider") == "cached_response"
        return is_streamed or bool(field(field(result, "_hidden_params"), "cache_hit"))

    def is_sent_later(self, result: Any) -> bool:
        """Whether the request is sent at the first read, as for Gemini and text completions."""
        inner = getattr(result, "completion_stream", result)
        if inner is None:
            return result.make_call is not None
        is_lazy = inspect.isgenerator(inner) or inspect.isasyncgen(inner)
        return is_lazy and self._provider() == "text"

    def returned(self, result: Any) -> None:
        self.chunk(result)
        self.stream_ended()
        if self.is_from_a_cache(result):  # A cached answer costs no tokens.
            self.set(usage=None)

    def after(self, result: Any) -> Any:
        if self._answer is not None and self.data.response != self.results.get("response"):
            if isinstance(result, dict):
                self._answer.choices[0].replace(self.data.response)
            else:
                result.choices[0].message.content = self.data.response
        return result

    def is_stream(self, result: Any) -> bool:
        return hasattr(result, "__next__") or hasattr(result, "__anext__")

    def chunk(self, chunk: Any) -> None:
        if self._answer is None:
            self._answer, self._lines = self.format.answer(), Lines()
            self._answer.can_change_text = True
        if isinstance(chunk, bytes):
            events = [event for _, event in self._lines.feed(chunk) if event]
        else:
            events = [chunk if isinstance(chunk, dict) else chunk.model_dump(warnings=False)]
        for event in events:
            self._answer.add(event)

    def stream_ended(self) -> None:
        if self._answer is not None:
            self.set(**self._answer.fields())
            self.is_whole = self._answer.finish_reason is not None

    def has_span(self) -> bool:
        return _has_span() and super().has_span()


class _LiteLLMEmbedding(_LiteLLMCompletion):
    format = Embeddings()
    sent_by_clients = (*_READ_AT_THE_WIRE, "mistral")


class _LiteLLMMessages(_LiteLLMCompletion):
    format = AnthropicMessages()

    def route(self) -> str | None:
        """For Claude, LiteLLM's native code sends the request, where we can't read it."""
        route = super().route()
        is_claude = route == "anthropic" or "claude" in str(self.arguments.get("model"))
        return None if is_claude and route != self.PASSES_ON else route


_REQUESTS = {
    "completion": _LiteLLMCompletion.sync,
    "acompletion": _LiteLLMCompletion.awaiting,
    "embedding": _LiteLLMEmbedding.sync,
    "aembedding": _LiteLLMEmbedding.awaiting,
}
_MESSAGES = {
    "anthropic_messages_handler": _LiteLLMMessages.sync,
    "anthropic_messages": _LiteLLMMessages.awaiting,
}
_CORE = "litellm.litellm_core_utils"
_CALLS = ("completion", "embedding", "responses", "text_completion")


def _calls(target: str, *names: str) -> list[Seam]:
    ways = (("", _LiteLLMCall.sync), ("a", _LiteLLMCall.awaiting))
    return [
        Seam(target, prefix + name, wrapper, everywhere=True)
        for name in names
        for prefix, wrapper in ways
    ]


INTEGRATION = Integration(
    "litellm",
    packages=["litellm"],
    seams=[
        # The names in `litellm` only dispatch to `litellm.main`, which helpers call directly.
        *(
            Seam(module, name, wrapper, everywhere=True)
            for module in ("litellm", "litellm.main")
            for name, wrapper in _REQUESTS.items()
        ),
        *(Seam("litellm.messages.dispatch", n, w, everywhere=True) for n, w in _MESSAGES.items()),
        *_calls("litellm", *_CALLS, "completion_with_retries"),
        *_calls("litellm.main", "completion", "embedding"),
        *seams(
            "litellm.router_rust.core:RustCore",
            _run_sync=_LiteLLMCall.sync,
            _run=_LiteLLMCall.awaiting,
        ),
        # LiteLLM would wrap a denial in an error of its own, which a router retries.
        RaisesDenial(f"{_CORE}.exception_mapping_utils:exception_type", everywhere=True),
        RaisesDenial(
            f"{_CORE}.streaming_handler:CustomStreamWrapper._handle_stream_fallback_error",
            "litellm.llms.openai.completion.handler:upstream_error_body",
        ),
    ],
    versions={"litellm": "==1.114.*"},
)
