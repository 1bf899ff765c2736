"""Where a batch keeps its requests and its answers: Anthropic's, OpenAI's and Gemini's."""

from collections.abc import Iterator
from typing import NamedTuple

from otelhooks.wire.formats.answer import Answer, Json, dicts, member
from otelhooks.wire.formats.chat import ChatCompletions
from otelhooks.wire.formats.embeddings import Embeddings, GeminiEmbeddings
from otelhooks.wire.formats.format import Format
from otelhooks.wire.formats.gemini import Gemini
from otelhooks.wire.formats.generic import Opaque
from otelhooks.wire.formats.messages import AnthropicMessages
from otelhooks.wire.formats.responses import Responses
from otelhooks.wire.routes import route_of

_OPENAI: dict[str, Format] = {
    "chat.completion": ChatCompletions(),
    "text_completion": ChatCompletions(),
    "response": Responses(),
    "list": Embeddings(),
}
_INLINED = {"inlinedResponses": Gemini(), "inlinedEmbedContentResponses": GeminiEmbeddings()}


def requests_in(document: Json) -> Iterator[tuple[Format, Json]]:
    """Each request in the body that creates a batch, or in one line of a batch's file."""
    for each in dicts(document.get("requests")):
        yield AnthropicMessages(), member(each, "params")
    for each in dicts(member(gemini_input(document), "requests").get("requests")):
        request = member(each, "request")
        yield GeminiEmbeddings() if "content" in request else Gemini(), request
    if body := member(document, "body"):
        route = route_of(str(document.get("url", "/chat/completions")), body)
        yield route.format if route else Opaque(), body


def gemini_input(document: Json) -> Json:
    return member(document, "batch", "inputConfig") or member(document, "batch", "input_config")


class BatchAnswer(NamedTuple):
    """One answer in a batch."""

    batch: str | None
    """The batch's name, or None if only the request's path identifies the batch."""
    format: Format
    answer: Answer


class BatchAnswers(Answer):
    """The answers in a file of results, or in the record of a batch that Gemini has finished."""

    def __init__(self) -> None:
        super().__init__()
        self.answers: list[BatchAnswer] = []

    def add(self, event: Json) -> None:
        if not isinstance(event, dict):
            return
        self.id, response = event.get("id"), member(event, "response")
        if "custom_id" in event:
            self._add_answer(AnthropicMessages(), member(event, "result", "message"))
            if format := _OPENAI.get(str(member(response, "body").get("object"))):
                self._add_answer(format, response["body"])
        elif "candidates" in response:
            self._add_answer(Gemini(), response)
        for record in dicts(event.get("operations")) or [event]:
            self._add_inlined(record)

    def _add_inlined(self, record: Json) -> None:
        """Add the answers in a Gemini batch's record.

        The record has them twice. We make both copies one list, so that a hook's change is in both.
        """
        copies = member(record, "metadata", "output"), member(record, "response")
        for key, format in _INLINED.items():
            holders = [each for each in copies if key in each]
            for holder in holders:
                holder[key] = holders[0][key]
            for each in dicts(member(holders[0], key).get("inlinedResponses")) if holders else ():
                self._add_answer(format, member(each, "response"), str(record.get("name")))

    def _add_answer(self, format: Format, body: Json, batch: str | None = None) -> None:
        if body:
            answer = format.answer()
            answer.can_change_text = self.can_change_text
            answer.add(body)
            self.answers.append(BatchAnswer(batch, format, answer))


class BatchFormat(Format):
    answer, paths = BatchAnswers, {}
