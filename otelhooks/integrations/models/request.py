"""Model requests, seen where they leave: in the `openai` client or LiteLLM, during a run."""

from collections.abc import Mapping
from typing import Any

from otelhooks.core.results import HookDenied
from otelhooks.integrations.agents.praisonai.agents import Call, Run
from otelhooks.patching.buses.subscribers import is_traced_by_another
from otelhooks.patching.introspect import field
from otelhooks.patching.seams import Seam


class _Request(Call):
    """In the Chat Completions or the Responses format."""

    kind, carried = "llm", ("messages", "prompt", "model", "temperature", "max_tokens")

    def fields(self) -> Mapping[str, Any] | None:
        self._run_of = Run.current()
        if self._run_of is None:  # The program's own, a tool's, or LiteLLM's use of the client.
            return None
        asked = self.arguments
        self._key = "input" if "input" in asked else "messages"
        given = asked.get(self._key) or []
        self._messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
        self._prompt = _text(field(_last_from_user(self._messages), ["content"]))
        prefix, slash, _ = str(asked.get("model")).partition("/")
        return {
            "messages": list(self._messages),
            "prompt": self._prompt,
            "model": asked.get("model"),
            "provider": prefix if slash and self.instance is None else "openai",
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
        if self.data.response != self._results.get("response"):
            for number, (part, name) in enumerate(_texts(result)):
                setattr(part, name, "" if number else self.data.response)
        return result

    def denied(self, denial: HookDenied) -> Any:
        assert self._run_of is not None
        self._run_of.stopped_by = self._run_of.denied_request = denial
        raise denial

    async def _run(self, awaited: bool) -> Any:
        """PraisonAI retries a denied request. Neither the hooks nor the model are asked again."""
        if self._run_of is not None and self._run_of.denied_request is not None:
            raise self._run_of.denied_request
        return await super()._run(awaited)

    def is_stream(self, result: Any) -> bool:
        return hasattr(result, "__next__") or hasattr(result, "__anext__")

    def chunk(self, chunk: Any) -> None:
        self._count(getattr(chunk, "response", None) or chunk)
        deltas = [choice.delta.content for choice in getattr(chunk, "choices", None) or ()]
        if getattr(chunk, "type", None) == "response.output_text.delta":
            deltas = [chunk.delta]
        self.set(response=self._results.get("response", "") + "".join(filter(None, deltas)))

    def is_spanless(self) -> bool:
        return is_traced_by_another("openai" if self.instance is not None else "litellm")

    def _count(self, answer: Any) -> None:
        if usage := getattr(answer, "usage", None):
            self.set(usage=usage, response_model=getattr(answer, "model", None))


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


_CHAT = "openai.resources.chat.completions.completions"
_RESPONSES = "openai.resources.responses.responses"

SEAMS = [
    Seam(f"{_CHAT}:Completions", "create", _Request.sync),
    Seam(f"{_CHAT}:Completions", "parse", _Request.sync, optional=True),
    Seam(f"{_CHAT}:AsyncCompletions", "create", _Request.awaiting),
    Seam(f"{_CHAT}:AsyncCompletions", "parse", _Request.awaiting, optional=True),
    Seam(f"{_RESPONSES}:Responses", "create", _Request.sync),
    Seam(f"{_RESPONSES}:AsyncResponses", "create", _Request.awaiting),
    *(Seam("litellm", name, _Request.sync) for name in ("completion", "responses")),
    *(Seam("litellm", name, _Request.awaiting) for name in ("acompletion", "aresponses")),
]
