"""Formatting messages, and marking the text that must not be exported."""

import os
import sys
from collections.abc import Iterable
from types import FrameType

from otelhooks.core.interrupts import let_through

_NEAREST_CALLERS = 6


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that a terminal shows them."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown `word`."""
    from difflib import get_close_matches

    near = get_close_matches(word, list(known), n=1)
    return f"; did you mean {near[0]!r}?" if near else "."


class Private(str):
    """A reason that may quote a prompt or an exception. `public` is exported in its place."""

    public: str | None

    def __new__(cls, text: object, public: str | None = None) -> "Private":
        private = super().__new__(cls, text)
        private.public = public
        return private

    def __repr__(self) -> str:
        return repr(self.public)


class PrivateAnswer(Private):
    """A private reason that the program gets from its own hook, and may quote with `repr`."""

    __repr__ = str.__repr__


def is_in_the_source(text: object) -> bool:
    """Whether one of the nearest callers has `text` as a literal, or as a module's constant.

    If so, it can't be quoting an argument or a result.
    """
    frame: FrameType | None = sys._getframe(1)
    for _ in range(_NEAREST_CALLERS):
        if frame is None:
            break
        code = frame.f_code
        constants = (frame.f_globals.get(name) for name in code.co_names if name.isupper())
        if any(each is text for each in (*code.co_consts, *constants)):
            return True
        frame = frame.f_back
    return False


class Secret(str):
    """The text of a `SecretStr`. Guards can read it, and it is masked wherever it is exported."""


def refusal(why: str, question: object) -> Private:
    """The reason for refusing an ask. The question may quote a model, so only `why` is exported."""
    return Private(f"{why}: {question}", why)


def message_of(error: object) -> str:
    """`str(error)`, or the name of its class if that raises."""
    try:
        return str(error)
    except Exception as fault:
        let_through(fault)
        return type(error).__qualname__


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            amount = seconds / size
            return f"{amount:.{0 if amount >= 10 else 1}f} {unit}"
    return f"{seconds * 1e6:.0f} us"


def some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def nearby(path: str) -> str:
    """`path` relative to the working directory, if it is inside that directory."""
    try:
        return path.removeprefix(os.getcwd() + os.sep)
    except OSError as fault:
        let_through(fault)
        return path
