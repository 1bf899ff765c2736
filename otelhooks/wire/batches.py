"""A batch: many requests that are sent as one, and whose answers are fetched later."""

import json
import re
from codecs import BOM_UTF8
from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import unguarded
from otelhooks.core.interrupts import let_through
from otelhooks.core.recent import Recent
from otelhooks.core.registry import default
from otelhooks.core.results import HookDenied
from otelhooks.kit.requests.senders import denial_in
from otelhooks.wire import bodies, routes
from otelhooks.wire.exchange import Exchange, Message
from otelhooks.wire.formats.answer import Answer, Json
from otelhooks.wire.formats.batch import BatchAnswers, BatchFormat, gemini_input, requests_in
from otelhooks.wire.framing import Framing, JsonLines
from otelhooks.wire.partial_exchanges import AnswerOnly, PromptOnly

_MAX_FILES = 10_000
_UNSEEN = "otelhooks: no guard was asked about the requests of a batch, since they are in %s"
_IS_FOR_A_BATCH = re.compile(rb'name="purpose"\r\n(?:[^\r]+\r\n)*\r\nbatch\r\n').search

_asked_files: deque[str | None] = deque(maxlen=_MAX_FILES)
"""The uploaded files whose requests the guards have allowed."""
_counted: Recent[str, int] = Recent()
"""For each batch or file of results, how many of its answers have had their tokens counted."""


def exchange_for(method: str, message: Message) -> Exchange | None:
    """The exchange for a request to a batch endpoint, or None if no hook needs to see it."""
    _, path, body = message
    kind: type[Exchange]
    if method == "GET" and routes.BATCH_RESULTS.fits(path):
        kind, has_answer = _BatchResults, True
    elif not (body and default.table.guards("before_llm")):
        return None
    elif routes.BATCH_FILE.fits(path) and _IS_FOR_A_BATCH(body):
        kind, has_answer = _BatchUpload, True
    elif routes.BATCH.fits(path) and bodies.settings_in(body):
        kind, has_answer = _BatchSubmission, False
    else:
        return None
    return kind.of(
        routes.Route("", "", BatchFormat(), None, has_answer), message=message, settings={}
    )


class _BatchSubmission(Exchange):
    """The request that creates a batch. Guards are asked, but it has no span and no observers."""

    async def ask(self, awaited: bool) -> None:
        document = bodies.parsed(self.given.body)
        if self.has_hooks and (place := self._unseen_input(document)):
            unguarded("before_llm", "not_asked", _UNSEEN, place)
        is_anthropics = self.given.path.rstrip("/").endswith("/messages/batches")
        if (is_anthropics or gemini_input(document)) and await self._ask_about_each(
            document, awaited
        ):
            self.sent = self.given._replace(body=json.dumps(document).encode())

    def _unseen_input(self, document: Json) -> str | None:
        """Where the batch's requests are, if that is somewhere that the guards have not seen."""
        is_in_a_file = {"input_file_id", "endpoint"} <= document.keys()
        if is_in_a_file and document["input_file_id"] not in _asked_files:
            return "a file that this process has not uploaded"
        is_in_a_cloud = {"model", "inputConfig"} <= document.keys() or "inputDataConfig" in document
        is_at_gemini = gemini_input(document).keys() - {"requests"}
        return "the provider's storage" if is_in_a_cloud or is_at_gemini else None

    async def _ask_about_each(self, document: Json, awaited: bool) -> bool:
        """Ask the guards about each request in `document`. Returns whether they changed one."""
        model, is_changed = routes.name_in(routes.BATCH, self.given.path) or "", False
        for format, request in requests_in(document):
            message = Message(self.given.host, "", json.dumps(request).encode())
            question = PromptOnly.within(format, message, request, known={"model": (model, model)})
            if question is not None:
                await question.ask(awaited)
                if question.sent is not message:
                    request.clear()
                    request.update(bodies.parsed(question.sent.body))
                    is_changed = True
        return is_changed


class _BatchUpload(_BatchSubmission):
    """A form with a file that has a request on each line. Its answer is the file's id."""

    async def ask(self, awaited: bool) -> None:
        lines = self.given.body.split(b"\n")
        for at, line in enumerate(lines):
            if not line.removeprefix(BOM_UTF8).lstrip().startswith(b"{"):
                continue
            try:
                document = bodies.parsed(line)
            except ValueError as error:
                let_through(error)
                self.refuse("the guards can't be shown a line of this batch", error)
            if await self._ask_about_each(document, awaited):
                lines[at] = json.dumps(document).encode() + line[len(line.rstrip(b"\r")) :]
        if (body := b"\n".join(lines)) != self.given.body:
            self.sent = self.given._replace(body=body)

    def is_guarded(self) -> bool:
        return False

    async def judge(self, answer: Answer, awaited: bool) -> None:
        _asked_files.append(answer.id)

    def end_early(self, answer: Answer, error: BaseException) -> None:
        _asked_files.append(answer.id)


class _BatchResults(Exchange):
    """A request for a batch's answers. Each answer becomes an operation."""

    was_asked = True

    def framing(self, content_type: str) -> Framing:
        is_a_file = self.given.path.rstrip("/").endswith(("/results", "/content", "download"))
        return JsonLines() if is_a_file else Framing()

    def is_guarded(self) -> bool:
        return self.has_hooks and any(map(default.table.guards, ("after_llm", "before_tool")))

    async def judge(self, answer: Any, awaited: bool) -> None:
        """Run the hooks on each answer. If one is denied, the program gets none of them.

        The answers after a denied one are still judged, so that their tokens are counted.
        """
        denials = []
        for reply, each in self._replies(answer):
            try:
                await reply.start(awaited)
                await reply.judge(each, awaited)
            except BaseException as error:
                if not isinstance(denial := denial_in(error), HookDenied):
                    raise
                denials.append(denial)
            self.answer_is_changed |= reply.answer_is_changed
        if denials:
            self.denied(denials[0])

    def end_early(self, answer: Any, error: BaseException) -> None:
        for reply, each in self._replies(answer):
            run_now(reply.start(awaited=False))
            reply.end_early(each, error)

    def _replies(self, answer: BatchAnswers) -> Iterator[tuple[AnswerOnly, Answer]]:
        seen: Counter[str] = Counter()
        message = self.given._replace(path="")
        for name, format, each in answer.answers:
            model = {"model": (each.model or "",) * 2}
            if reply := AnswerOnly.within(format, message, {}, known=model, above=self.above):
                batch = name or self.given.path
                seen[batch] += 1
                reply.tokens_were_counted = seen[batch] <= _counted.get(batch, 0)
                if not reply.tokens_were_counted:
                    _counted[batch] = seen[batch]
                yield reply, each
