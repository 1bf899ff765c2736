"""Context managers that let the program's exceptions pass untouched.

`contextlib.contextmanager` throws an exception into its generator and then assigns its
`__traceback__`. On a frozen dataclass that raises, and the program gets the wrong exception.
"""

import functools
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from typing import Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

Steps = Generator[T, BaseException | None, None]


def block(function: Callable[P, Steps[T]]) -> Callable[P, "AbstractContextManager[T, None]"]:
    """Like `contextmanager`, but `yield` never raises: it returns what the body raised, or None."""

    @functools.wraps(function)
    def enter(*args: P.args, **kwargs: P.kwargs) -> "_Block[T]":
        return _Block(function(*args, **kwargs))

    return enter


class _Block(Generic[T]):
    def __init__(self, steps: Steps[T]) -> None:
        self._steps = steps

    def __enter__(self) -> T:
        return next(self._steps)

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            self._steps.send(error)
        except StopIteration:
            return
