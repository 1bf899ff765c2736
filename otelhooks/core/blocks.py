"""Context managers that let the program's exceptions pass untouched.

`contextlib.contextmanager` throws an exception into its generator and then assigns its
`__traceback__`. On a frozen dataclass that raises, and the program gets the wrong exception.
"""

import functools
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Generic, ParamSpec, TypeVar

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


def contextmanager(function: Callable[P, Iterator[T]]) -> Callable[P, AbstractContextManager[T]]:
    """`contextlib.contextmanager`, but any exception can pass through it, even a frozen one."""

    @functools.wraps(function)
    def enter(*args: P.args, **kwargs: P.kwargs) -> Any:
        return _Manager(function(*args, **kwargs))

    return enter


def asynccontextmanager(
    function: Callable[P, AsyncIterator[T]],
) -> Callable[P, AbstractAsyncContextManager[T]]:
    """`contextlib.asynccontextmanager`, but any exception can pass through it."""

    @functools.wraps(function)
    def enter(*args: P.args, **kwargs: P.kwargs) -> Any:
        return _AsyncManager(function(*args, **kwargs))

    return enter


class _Manager:
    def __init__(self, steps: Any) -> None:
        self._steps = steps

    def __enter__(self) -> Any:
        return next(self._steps)

    def __exit__(self, _: object, error: BaseException | None, traceback: Any) -> bool:
        try:
            next(self._steps) if error is None else self._steps.throw(error)
        except StopIteration:
            return error is not None
        except BaseException as raised:
            if not _came_back(error, raised, traceback):
                raise
        return False


class _AsyncManager:
    def __init__(self, steps: Any) -> None:
        self._steps = steps

    async def __aenter__(self) -> Any:
        return await anext(self._steps)

    async def __aexit__(self, _: object, error: BaseException | None, traceback: Any) -> bool:
        try:
            await (anext(self._steps) if error is None else self._steps.athrow(error))
        except StopAsyncIteration:
            return error is not None
        except BaseException as raised:
            if not _came_back(error, raised, traceback):
                raise
        return False


def _came_back(error: BaseException | None, raised: BaseException, traceback: Any) -> bool:
    """Whether the generator only let `error` through. If so, it gets its own traceback back."""
    if error is None:
        return False
    # Python turns these two into a RuntimeError as they leave a generator.
    is_a_stop = isinstance(error, StopIteration | StopAsyncIteration)
    if raised is not error and not (is_a_stop and raised.__cause__ is error):
        return False
    BaseException.with_traceback(error, traceback)  # Unlike an assignment, this can't be refused.
    return True
