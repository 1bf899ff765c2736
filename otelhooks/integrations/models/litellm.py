"""LiteLLM: `completion` and `responses`, for any provider."""

import sys
from collections.abc import Mapping
from typing import Any

from otelhooks.integrations.models.request import Request
from otelhooks.kit import Integration, Seam, is_traced_by_another

_TRACING_CALLBACKS = ("otel", "logfire", "arize", "arize_phoenix", "OpenTelemetry")


class _Request(Request):
    source = "litellm"

    def fields(self) -> Mapping[str, Any] | None:
        asked = self.arguments
        # LiteLLM's async functions call the sync ones, and we have seen this request already.
        if asked.get("acompletion") or asked.get("aresponses"):
            return None
        prefix, slash, _ = str(asked.get("model")).partition("/")
        self._provider = asked.get("custom_llm_provider") or (prefix if slash else "openai")
        return self.of_body(asked, self._provider)

    def send(self, changes: dict[str, Any]) -> None:
        for name, value in changes.items():
            self.replace(name, value)

    async def finish(self, result: Any, awaited: bool = True) -> Any:
        """Take the provider from the answer: a model's name without a prefix doesn't tell."""
        if provider := getattr(result, "_hidden_params", {}).get("custom_llm_provider"):
            self.set(provider=provider)
        return await super().finish(result, awaited)

    def returned(self, result: Any) -> None:
        super().returned(result)
        if getattr(result, "_hidden_params", {}).get("cache_hit"):  # Nobody was charged.
            self.set(usage=None)

    def is_traced(self) -> bool:
        litellm = sys.modules["litellm"]
        callbacks = (*litellm.callbacks, *litellm.success_callback)
        names = (each if isinstance(each, str) else type(each).__name__ for each in callbacks)
        return (
            any(name in _TRACING_CALLBACKS for name in names)
            or is_traced_by_another("litellm")
            or (self._provider in ("openai", "azure") and is_traced_by_another("openai"))
        )


INTEGRATION = Integration(
    "litellm",
    packages=["litellm"],
    seams=[
        Seam("litellm", "completion", _Request.sync, everywhere=True),
        Seam("litellm", "acompletion", _Request.awaiting, everywhere=True),
        Seam("litellm", "responses", _Request.sync, everywhere=True),
        Seam("litellm", "aresponses", _Request.awaiting, everywhere=True),
    ],
    versions={"litellm": "==1.114.*"},
)
