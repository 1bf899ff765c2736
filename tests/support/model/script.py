"""What the model answers, whatever the format.

| The prompt          | The answer                                                        |
|---------------------|-------------------------------------------------------------------|
| `use NAME {json}`   | A call of that tool, and then its result, repeated                |
| `say TEXT`          | That text                                                         |
| has `refuse`        | HTTP 400                                                          |
| has `stumble`       | HTTP 503, and an echo when the same request comes again           |
| has `collapse`      | In the Responses format, HTTP 200 with the status `failed`        |
| has `falter`        | A stream whose connection is lost half way                        |
| has `squeeze`       | As usual, but in gzip if the client accepts that                  |
| anything else       | `Echo: ` and the prompt                                           |

A model whose name has `overloaded` always answers HTTP 503. A second choice ends in ` (2)`.
"""

import json
import re
import uuid
from typing import NamedTuple

_CALL = re.compile(r"use (\w+) (\{.*?\})(?![]}]|, [\"{])")  # The JSON may be nested.


class Turn(NamedTuple):
    """One message of a request."""

    is_users: bool
    text: str
    results: tuple = ()
    """The text of each tool's result in it."""


class Question(NamedTuple):
    model: str
    turns: list
    tools: tuple = ()
    """The names of those that it offers."""
    choices: int = 1

    @property
    def prompt(self):
        return next((turn.text for turn in self.turns[::-1] if turn.is_users and turn.text), "")


class Call(NamedTuple):
    id: str
    name: str
    arguments: dict

    @property
    def text(self):
        return json.dumps(self.arguments)

    def pieces(self):
        """The arguments as a stream has them, in parts that are no JSON on their own."""
        return re.findall(r".{1,7}", self.text)


class Choice(NamedTuple):
    text: str | None
    calls: list

    def words(self):
        return re.findall(r"\s*\S+\s*", self.text or "")


class Answer(NamedTuple):
    id: str
    model: str
    choices: list
    input_tokens: int
    output_tokens: int


def plain_question(model, *texts):
    """A request that has only text: a text completion, or embeddings."""
    return Question(model, [Turn(True, str(text)) for text in texts])


def listed(value):
    return value if isinstance(value, list) else [value]


def text_of(content):
    is_listed = isinstance(content, list)
    return "".join(part.get("text", "") for part in content) if is_listed else str(content)


def answer(question):
    """The answer, or None for a refusal."""
    reply, turn = _reply(question), len(question.turns)
    if reply is None:
        return None
    choices = [_choice(reply, turn, index) for index in range(question.choices)]
    return Answer(uuid.uuid4().hex, question.model, choices, 20 * turn, 9)


def _choice(reply, turn, index):
    if isinstance(reply, str):
        return Choice(f"{reply} ({index + 1})" if index else reply, [])
    numbered = enumerate(reply, index * len(reply))
    return Choice(None, [Call(f"call_{turn}_{number}", *call) for number, call in numbered])


def _reply(question):
    turns = question.turns
    said = {at: turn.text for at, turn in enumerate(turns) if turn.is_users}
    last = max(said, default=0)
    # Frameworks add words of their own after a tool's result, as if they were the user's.
    asked_at = max(said, key=lambda at: (bool(_CALL.search(said[at])), at), default=0)
    if not any(turn.results for turn in turns[last - 1 :]):
        asked_at = last
    if results := [result for turn in turns[asked_at:] for result in turn.results]:
        return "Result: " + "; ".join(results)
    prompt = said.get(asked_at, "")
    full_names = {name.rpartition("__")[2]: name for name in question.tools}
    calls = [(full_names.get(name, name), json.loads(args)) for name, args in _CALL.findall(prompt)]
    if prompt.startswith("say "):
        return prompt.removeprefix("say ")
    return None if "refuse" in prompt else (question.tools and calls) or f"Echo: {prompt}"
