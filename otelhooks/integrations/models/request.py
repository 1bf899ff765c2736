"""A request to a model, seen where it leaves through a client, in a framework's run or not."""

import sys
import traceback
from collections.abc import Mapping
from typing import Any

from otelhooks.integrations.models import answers
from otelhooks.kit import AgentRun, ModelRequest, field, is_traced_by_another, text_of

_KEYS = {
    "messages": ("messages", "input"),
    "system_prompt": ("system", "instructions"),
    "model": ("model",),
    "temperature": ("temperature",),
    "max_tokens": ("max_tokens", "max_completion_tokens", "max_output_tokens"),
}
"""Each field of `before_llm`, and its names in a request's body."""


class Request(ModelRequest):
    """A request in the format of Chat Completions, Responses or Anthropic's Messages."""

    rewritable = (*_KEYS, "prompt")

    _streamed: answers.Streamed | None = None

    def send(self, changes: dict[str, Any]) -> None:
        """Have the request go out with these values in its body."""
        raise NotImplementedError

    def is_traced(self) -> bool:
        """Whether the client itself, or an instrumentor of it, makes a span."""
        raise NotImplementedError

    def of_body(self, body: Mapping[str, Any], provider: str | None) -> dict[str, Any]:
        """What a subclass's `fields` returns for a request with this body."""
        self._keys = {name: next(filter(body.__contains__, k), k[0]) for name, k in _KEYS.items()}
        if "input" in body:
            self._keys |= {"system_prompt": "instructions", "max_tokens": "max_output_tokens"}
        # Chat Completions has the system prompt among the messages.
        elif self.source != "anthropic":
            self.rewritable = tuple(name for name in self.rewritable if name != "system_prompt")
        self._given = given = {name: body.get(key) for name, key in self._keys.items()}
        if isinstance(given["messages"], str):
            given["messages"] = [{"role": "user", "content": given["messages"]}]
        given["messages"] = list(given["messages"] or ())
        given["system_prompt"] = text_of(given["system_prompt"]) or None
        fields = self.request(provider=provider, **given)
        self._prompt = fields["prompt"]
        return fields

    def before(self) -> None:
        wanted = {name: getattr(self.data, name) for name in _KEYS if name in self.rewritable}
        if self.data.prompt != self._prompt:
            wanted["messages"] = _with_prompt(wanted["messages"], self.data.prompt)
        changes = {k: v for k, v in wanted.items() if v is not None and v != self._given[k]}
        if changes:
            self.send({self._keys[name]: value for name, value in changes.items()})

    def returned(self, result: Any) -> None:
        self.set(**answers.read(result))

    def after(self, result: Any) -> Any:
        if self.data.response != self.results.get("response"):
            answers.rewrite(result, self.data.response)
        return result

    def is_stream(self, result: Any) -> bool:
        return hasattr(result, "__next__") or hasattr(result, "__anext__")

    def chunk(self, chunk: Any) -> None:
        self._streamed = answers.Streamed()
        # Later chunks skip this method, which saves a call for each token.
        vars(self)["chunk"] = self._streamed.add
        self._streamed.add(chunk)

    def stream_ended(self) -> None:
        if self._streamed is not None:
            self.set(**self._streamed.read())
            self.is_whole = self._streamed.is_whole()

    def has_span(self) -> bool:
        run = AgentRun.current()
        if run is None or run.source == "langchain":
            return not (self.is_traced() or _is_traced_through_langchain())
        return run.has_span() and not self.is_traced()


def _is_traced_through_langchain() -> bool:
    """Whether a LangChain instrumentor makes this request's span.

    It does for requests from LangChain's model classes, in a graph or not, and for no others.
    """
    if not is_traced_by_another("langchain_core"):
        return False
    frames = traceback.walk_stack(sys._getframe())
    modules = (frame.f_globals.get("__name__") for frame, _ in frames)
    return "langchain_core.language_models.chat_models" in modules


def _with_prompt(messages: list[Any], prompt: str) -> list[Any]:
    """`messages`, with `prompt` as the text of the user's last one. Images and files are kept."""
    from_user = [each for each in messages if field(each, ["role"]) == "user"]
    last = next((m for m in from_user[::-1] if text_of(field(m, ["content"]))), None)
    if last is None:
        return [*messages, {"role": "user", "content": prompt}]
    content: Any = prompt
    if isinstance(parts := last["content"], list):
        kind = next(part["type"] for part in parts if "text" in part)
        others = [part for part in parts if "text" not in part]
        # Anthropic wants the results of tools to come first.
        results = [part for part in others if part.get("type") == "tool_result"]
        content = [*results, {"type": kind, "text": prompt}, *others[len(results) :]]
    return [{**last, "content": content} if each is last else each for each in messages]
