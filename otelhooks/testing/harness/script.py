"""What the scripted model answers, whatever the wire format.

| The prompt            | The answer                                          |
|-----------------------|-----------------------------------------------------|
| has `use NAME {json}` | A call of that tool, and then its result, repeated  |
| `say TEXT`            | That text                                           |
| has `refuse`          | HTTP 400                                            |
| anything else         | `Echo: ` and the prompt                             |

A second choice ends in ` (2)`.
"""

import json
import re
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

_CALL = re.compile(r"use (\w+) (\{.*?\})(?![]}]|, [\"{])")  # The JSON may be nested.

ANSWER_TOOL = "final_answer"
"""If a request must be answered with a call, the model puts its text in a call of this tool."""

_Reply = str | list[tuple[str, dict[str, Any]]]
"""Text, or the name and arguments of each call."""


class ScriptTurn(NamedTuple):
    """One message of a request."""

    is_users: bool
    text: str
    results: Sequence[str] = ()
    """The text of each tool's result in it."""


class ScriptQuestion(NamedTuple):
    model: str
    turns: list[ScriptTurn]
    tools: Sequence[str] = ()
    """The names of those that it offers."""
    choices: int = 1
    answers_by_tool: bool = False

    @property
    def prompt(self) -> str:
        return next((turn.text for turn in self.turns[::-1] if turn.is_users and turn.text), "")


class ScriptCall(NamedTuple):
    id: str
    name: str
    arguments: dict[str, Any]

    @property
    def text(self) -> str:
        return json.dumps(self.arguments)

    def pieces(self) -> list[str]:
        """The arguments as a stream has them, in parts that are no JSON on their own."""
        return re.findall(r".{1,7}", self.text)


class ScriptChoice(NamedTuple):
    text: str | None
    calls: list[ScriptCall]

    def words(self) -> list[str]:
        return re.findall(r"\s*\S+\s*", self.text or "")


class ScriptAnswer(NamedTuple):
    id: str
    model: str
    choices: list[ScriptChoice]
    input_tokens: int
    output_tokens: int


def text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return str(content)


def answer(question: ScriptQuestion) -> ScriptAnswer | None:
    """The answer, or None for a refusal."""
    reply, turn = _reply(question), len(question.turns)
    if reply is None:
        return None
    if isinstance(reply, str) and question.answers_by_tool:
        reply = [(ANSWER_TOOL, {"answer": reply})]
    choices = [_choice(reply, turn, index) for index in range(question.choices)]
    return ScriptAnswer(uuid.uuid4().hex, question.model, choices, 20 * turn, 9)


def _choice(reply: _Reply, turn: int, index: int) -> ScriptChoice:
    if isinstance(reply, str):
        return ScriptChoice(f"{reply} ({index + 1})" if index else reply, [])
    numbered = enumerate(reply, index * len(reply))
    return ScriptChoice(None, [ScriptCall(f"call_{turn}_{n}", *call) for n, call in numbered])


def _reply(question: ScriptQuestion) -> _Reply | None:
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
    if "refuse" in prompt:
        return None
    return calls if question.tools and calls else f"Echo: {prompt}"
