"""A model request in OpenAI's Chat Completions or Responses format, which LiteLLM shares."""

from collections.abc import Mapping
from typing import Any, ClassVar

from otelhooks.kit import AgentRun, HookDenied, LibraryCall, field, is_traced_by_another


class Request(LibraryCall):
    """A request that an agent's run makes, seen where it leaves through a client."""

    kind, rewritable = "llm", ("messages", "prompt", "model", "temperature", "max_tokens")
    source = "a model client"  # Until `fields` finds the run, and takes its source.
    client: ClassVar[str]
    """The client's package."""

    @classmethod
    def sync(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        _refuse_a_retry()
        return super().sync(function, instance, args, kwargs)

    @classmethod
    async def awaiting(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        _refuse_a_retry()
        return await super().awaiting(function, instance, args, kwargs)

    def provider(self) -> str:
        return "openai"

    def fields(self) -> Mapping[str, Any] | None:
        run = AgentRun.current()
        if run is None:  # The program's own, a tool's, or LiteLLM's use of the openai client.
            return None
        self._agent_run, self.source, asked = run, run.source, self.arguments
        self._key = "input" if "input" in asked else "messages"
        given = asked.get(self._key) or []
        self._messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
        self._prompt = _text(field(_last_from_user(self._messages), ["content"]))
        return {
            "messages": list(self._messages),
            "prompt": self._prompt,
            "model": asked.get("model"),
            "provider": self.provider(),
            **{name: asked[name] for name in ("temperature", "max_tokens") if name in asked},
        }

    def before(self) -> None:
        messages = self.data.messages
        if self.data.prompt != self._prompt:
            last = _last_from_user(messages)
            messages = [_saying(m, self.data.prompt) if m is last else m for m in messages]
        if messages != self._messages:
            self.replace(self._key, messages)
        for name in ("model", "temperature", "max_tokens"):
            value = getattr(self.data, name)
            if value is not None and value != self.arguments.get(name):
                self.replace(name, value)

    def returned(self, result: Any) -> None:
        self._count(result)
        self.set(response="".join(getattr(part, name) for part, name in _texts(result)))

    def after(self, result: Any) -> Any:
        if self.data.response != self.results.get("response"):
            for number, (part, name) in enumerate(_texts(result)):
                setattr(part, name, "" if number else self.data.response)
        return result

    def denied(self, denial: HookDenied) -> Any:
        self._agent_run.stopped_by = self._agent_run.denied_request = denial
        raise denial

    def is_stream(self, result: Any) -> bool:
        return hasattr(result, "__next__") or hasattr(result, "__anext__")

    def chunk(self, chunk: Any) -> None:
        self._count(getattr(chunk, "response", None) or chunk)
        deltas = [choice.delta.content for choice in getattr(chunk, "choices", None) or ()]
        if getattr(chunk, "type", None) == "response.output_text.delta":
            deltas = [chunk.delta]
        self.set(response=self.results.get("response", "") + "".join(filter(None, deltas)))

    def has_span(self) -> bool:
        return not is_traced_by_another(self.client)

    def _count(self, answer: Any) -> None:
        if usage := getattr(answer, "usage", None):
            self.set(usage=usage, response_model=getattr(answer, "model", None))


def _refuse_a_retry() -> None:
    """Once a request of this run is denied, neither the hooks nor the model are asked again."""
    run = AgentRun.current()
    if run is not None and run.denied_request is not None:
        raise run.denied_request


def _last_from_user(messages: list[Any]) -> Any:
    return next((m for m in reversed(messages) if field(m, ["role"]) == "user"), None)


def _saying(message: dict[str, Any], text: str) -> dict[str, Any]:
    """`message` with other text, and the same images and files."""
    content = message.get("content")
    if not isinstance(content, list):
        return {**message, "content": text}
    kind = next((part["type"] for part in content if "text" in part), "text")
    others = [part for part in content if "text" not in part]
    return {**message, "content": [{"type": kind, "text": text}, *others]}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(field(part, ["text"]) or "" for part in content)
    return content or ""


def _texts(result: Any) -> list[tuple[Any, str]]:
    """Each object that holds some of the answer's text, and the attribute that does."""
    parts = [(choice.message, "content") for choice in getattr(result, "choices", None) or ()][:1]
    for item in getattr(result, "output", None) or ():
        if getattr(item, "type", None) == "message":
            parts += [(part, "text") for part in item.content]
    return [(part, name) for part, name in parts if isinstance(getattr(part, name, None), str)]
