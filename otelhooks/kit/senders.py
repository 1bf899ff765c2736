"""The calls that lie above a request when it is sent: a client's, and a framework's model's.

The request is read where it leaves the process. What only these calls know, such as the library
that sends it, reaches it through a context variable.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack
from contextvars import ContextVar
from typing import Any, Self

from otelhooks.core.blocks import asynccontextmanager
from otelhooks.core.emission import current_emission
from otelhooks.core.results import HookDenied
from otelhooks.kit import watching
from otelhooks.kit.calls import LibraryCall
from otelhooks.kit.declarations import Declarable
from otelhooks.operations import current

_innermost: ContextVar["Sender | None"] = ContextVar("otelhooks.sender", default=None)


class Sender:
    """A call that may send requests. It is above those that are sent inside its `with` block."""

    _saw_request = False
    _is_open = False

    def has_span(self) -> bool:
        """False if the library, or another instrumentor, makes the spans of its requests."""
        return True

    def asks_about(self, tool_name: str) -> bool:
        """Whether a seam of ours will ask the guards, if the answer calls for this tool."""
        return False

    def __enter__(self) -> Self:
        self._outer, self._place, self._is_open = _innermost.get(), _place(), True
        self._token = _innermost.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _innermost.reset(self._token)
        self._is_open = False  # A task that was started in the block still has it in its context.


def senders() -> Iterator[Sender]:
    """The calls above a request that is sent now, from the innermost outwards.

    A hook or a tool that runs inside one of them sends its own requests, so it ends the list.
    """
    sender, place = _innermost.get(), _place()
    while sender is not None and sender._is_open and sender._place == place:
        yield sender
        sender = sender._outer


def note_request() -> None:
    """Tell the calls above that a request of theirs has been seen, be it only a retry."""
    for sender in senders():
        sender._saw_request = True


def _place() -> tuple[object, object]:
    return current_emission.get(), scope_above_requests()


def scope_above_requests() -> current.Scope | None:
    """The innermost operation that is no library's model request."""
    scope = current.scope()
    while scope is not None and isinstance(scope.owner, LibraryCall) and scope.owner.kind == "llm":
        scope = scope.outer
    return scope


class _Denial(BaseException):
    """Carries a denial out of a client, whose `except Exception` would wrap it and try again."""


def raised_as(denial: HookDenied) -> BaseException:
    """What to raise, so that the caller of the client gets `denial` itself, at once."""
    return _Denial(denial) if ClientCall._outermost() else denial


def denial_in(error: BaseException) -> BaseException:
    """Undoes `raised_as`. Any other exception is returned as it is."""
    return error.args[0] if isinstance(error, _Denial) else error


class ClientCall(Declarable, Sender):
    """One call of a model client, which may take several attempts.

    A denial ends it at once, and an attempt that repeats a failed one is the same operation.
    A seam's wrapper is `sync` or `awaiting`.
    """

    source: str | None = None
    """The `otelhooks.source` of its requests, outside a framework's run."""

    built: tuple[bytes, Any] | None = None
    """The body that it is about to send, and the same as data. It saves us from reading that."""
    _failed_attempt: Any = None
    """A request that has failed, and stays open in case the client sends it again."""

    def __init__(self, instance: Any, args: Any, kwargs: Any) -> None:
        self.instance, self.args, self.kwargs = instance, args, kwargs
        watching.requests.switch_on()

    def provider(self) -> str | None:
        """Who serves its requests, if their address doesn't tell."""
        return None

    @staticmethod
    def _outermost() -> "ClientCall | None":
        calls = [each for each in senders() if isinstance(each, ClientCall)]
        return calls[-1] if calls else None

    @classmethod
    def current(cls) -> Self | None:
        return next((each for each in senders() if isinstance(each, cls)), None)

    @classmethod
    def sync(cls, function: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> Any:
        call = cls(instance, args, kwargs)
        try:
            with call:
                return function(*args, **kwargs)
        except BaseException:
            call._is_open = False  # An interrupt may have skipped its `__exit__`.
            raise

    @classmethod
    async def awaiting(
        cls, function: Callable[..., Any], instance: Any, args: Any, kwargs: Any
    ) -> Any:
        call = cls(instance, args, kwargs)
        try:
            with call:
                return await function(*args, **kwargs)
        except BaseException:
            call._is_open = False
            raise

    def __exit__(self, *raised: Any) -> None:
        super().__exit__()
        error = raised[1]
        if self._failed_attempt is not None:
            self._failed_attempt.no_retry(error)
        self.built = self._failed_attempt = None
        if isinstance(error, _Denial) and self._outermost() is None:
            denial: HookDenied = error.args[0]
            raise denial from denial.decision.error


class LiveSession(ClientCall):
    """A framework's call that opens a live session, whose tools all pass a seam of ours.

    The task that reads the session may be outside any run, so the connection remembers this call.
    """

    def asks_about(self, tool_name: str) -> bool:
        return True

    @classmethod
    @asynccontextmanager
    async def async_context(
        cls, function: Callable[..., Any], instance: Any, args: Any, kwargs: Any
    ) -> AsyncIterator[Any]:
        async with AsyncExitStack() as stack:
            with cls(instance, args, kwargs):
                session = await stack.enter_async_context(function(*args, **kwargs))
            yield session
