"""Ollama's own `chat` and `generate`."""

from collections.abc import Iterator

from otelhooks.wire.formats.answer import Answer, Json, dicts, member
from otelhooks.wire.formats.chat import ChatCompletions
from otelhooks.wire.formats.format import TextFormat, key_of

_SETTINGS = {
    "model": ("model",),
    "temperature": ("options.temperature",),
    "max_tokens": ("options.num_predict",),
}


class OllamaAnswer(Answer):
    end_marker = b"eval_count"

    def add(self, event: Json) -> None:
        message = member(event, "message")
        if message:
            self.add_text(message, "content")
        else:
            self.add_text(event, "response")
        self.add_reasoning(message or event, "thinking")
        for piece in dicts(message.get("tool_calls")):
            function = member(piece, "function")
            call = self.call_at(len(self.calls), function.get("name"), piece.get("id"))
            call.arguments.add(function, "arguments")
        self.error = event.get("error") or self.error
        if event.get("done"):
            self.model, self.finish_reason = event.get("model"), event.get("done_reason") or "stop"
            self.usage = {name: n for name, n in event.items() if name.endswith("eval_count")}
            self.is_over = True


class OllamaChat(ChatCompletions):
    provider, answer, has_call_ids = "ollama", OllamaAnswer, False  # type: ignore[assignment]
    paths = {**_SETTINGS, "messages": ("messages",)}

    def results(self, body: Json) -> Iterator[str]:
        """The calls in the model's last turn, if results follow it."""
        is_answered = False
        for message in dicts(body.get("messages"))[::-1]:
            is_answered |= message.get("role") == "tool"
            if message.get("role") == "assistant":
                calls = (member(each, "function") for each in dicts(message.get("tool_calls")))
                yield from (key_of(c.get("name"), c.get("arguments")) for c in calls if is_answered)
                return


class OllamaGenerate(TextFormat):
    provider, answer = "ollama", OllamaAnswer
    paths = {**_SETTINGS, "messages": ("prompt",), "system_prompt": ("system",)}
