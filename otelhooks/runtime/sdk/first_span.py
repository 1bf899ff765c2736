"""Notices the first span of a provider that is the application's own."""

from collections.abc import Callable
from typing import Any

from opentelemetry.sdk.trace import SpanProcessor


class FirstSpan(SpanProcessor):
    def __init__(self, tell: Callable[[], object]) -> None:
        self._tell: Callable[[], object] | None = tell

    def on_start(self, span: Any, parent_context: Any = None) -> None:
        tell, self._tell = self._tell, None
        if tell is not None:
            tell()

    def force_flush(self, timeout_millis: int = 0) -> bool:
        return True
