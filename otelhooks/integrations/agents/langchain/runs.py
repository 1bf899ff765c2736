"""LangGraph's runs."""

from collections.abc import Mapping
from typing import Any

from otelhooks.integrations.agents.langchain.models import as_dicts
from otelhooks.kit import (
    AgentRun,
    field,
    is_traced_by_another,
    text_of,
)


class _GraphRun(AgentRun):
    _answer: str | None = None

    def fields(self) -> Mapping[str, Any] | None:
        outer = _Invoked.current()
        if outer is not None and outer.instance is self.instance and not outer.has_streamed:
            outer.has_streamed = True
            return None
        self.is_traced = is_traced_by_another("langchain_core")
        state, config = self.arguments["input"], self.arguments.get("config") or {}
        messages = as_dicts(_messages_in(state))
        last = messages[-1] if messages and isinstance(state, dict) else {}
        if last.get("role") == "user" and isinstance(last["content"], str):
            self.rewritable, self._prompt = ("prompt",), last["content"]
        thread = (config.get("configurable") or {}).get("thread_id")
        return self.run(self.instance.get_name(), messages, session_id=thread and str(thread))

    def asks_about(self, tool_name: str) -> bool:
        """A node may run a tool in its own way. We know only that a `ToolNode` passes our seam."""
        nodes = self.instance.nodes.values()
        return any(tool_name in (field(node, "bound.tools_by_name") or ()) for node in nodes)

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
        state = chunk[-1] if isinstance(chunk, tuple) and chunk else chunk
        messages = state.get("messages") if isinstance(state, dict) else None
        if isinstance(messages, list) and messages:
            last = messages[-1]
            is_an_answer = field(last, ["type", "role"]) in ("ai", "assistant", "tool")
            self._answer = text_of(field(last, ["content"])) if is_an_answer else None

    def stream_ended(self) -> None:
        if self._answer:
            self.set(response=self._answer)


class _Invoked(_GraphRun):
    """`invoke` reads its own stream to the end, so after-hooks can still withhold the answer."""

    has_streamed = False

    def returned(self, result: Any) -> None:
        state = result.value if type(result).__name__ == "GraphOutput" else result
        for chunk in state if isinstance(state, list) else [state]:
            self.chunk(chunk)
        self.stream_ended()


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


_GRAPH = "langgraph.pregel.main:Pregel"
SEAMS = [
    _GraphRun.at(f"{_GRAPH}.stream", f"{_GRAPH}.astream"),
    _Invoked.at(f"{_GRAPH}.invoke", f"{_GRAPH}.ainvoke"),
]
