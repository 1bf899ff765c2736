"""Embeddings, as OpenAI, Ollama, Gemini, Vertex and Bedrock take them."""

from typing import Any

from otelhooks.wire.formats.answer import Answer, Json, dicts, member
from otelhooks.wire.formats.format import TextFormat, text_in, with_text


class EmbeddingsAnswer(Answer):
    """It has no text, and hooks don't get its vectors."""

    def add(self, event: Json) -> None:
        self.model = event.get("model")
        by_vertex = (member(p, "embeddings", "statistics") for p in dicts(event.get("predictions")))
        count = event.get("prompt_eval_count") or event.get("inputTextTokenCount")
        count = count or sum(int(each.get("token_count", 0)) for each in by_vertex)
        usage = event.get("usage") or event.get("usageMetadata")
        self.usage = usage or ({"input_tokens": count} if count else None)


class Embeddings(TextFormat):
    operation, answer = "embeddings", EmbeddingsAnswer
    paths = {
        "model": ("model",),
        "messages": ("input", "prompt", "inputText", "texts"),
    }


class OllamaEmbeddings(Embeddings):
    provider = "ollama"


class GeminiEmbeddings(TextFormat):
    """Each text is the `content` of the request, or of one of several in it."""

    operation, provider, answer = "embeddings", "gcp.gemini", EmbeddingsAnswer
    paths = {}

    def messages(self, body: Json) -> list[Any]:
        return [{"role": "user", "content": text_in(each.get("content"))} for each in _parts(body)]

    def put_messages(self, body: Json, messages: list[Any], /) -> bool:
        if len(messages) != len(_parts(body)):
            return False
        for part, message in zip(_parts(body), messages, strict=True):
            if message["content"] != text_in(part.get("content")):
                part["content"] = with_text(part.get("content"), message["content"])
        return True


def _parts(body: Json) -> list[Json]:
    return dicts(body.get("requests") or body.get("instances")) or [body]
