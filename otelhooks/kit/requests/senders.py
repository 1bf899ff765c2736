"""The calls that lie above a request when it is sent: a client's, and a framework's model's.

The request is read where it leaves the process. What only these calls know, such as the library
that sends it, reaches it through a context variable.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

from otelhooks.core.blocks import asynccontextmanager
from otelhooks.core.emission import current_emission
from otelhooks.core.results import HookDenied
from otelhooks.kit.calls.declarations import Declarable
from otelhooks.kit.calls.library_call import LibraryCall
from otelhooks.kit.requests import watching
from otelhooks.operations import current

_innermost: ContextVar["_Sending | None"] = ContextVar("otelhooks.sender", default=None)


class Sender:
    """A call that may send requests. It is above those that are sent inside its `with` block."""

    saw_request = False
    """Whether a request of its own has been seen, be it only a retry."""
    _sending: "_Sending | None" = None

    def has_span(self) -> bool:
        """False if the library, or another instrumentor, makes the spans of its requests."""
        return True

    def asks_about(self, tool_name: str) -> bool:
        """Whether a seam of ours will ask the guards, if the answer calls for this tool."""
        return False

    def __enter__(self) -> Self:
        # A stream enters once for each chunk, and a task from one block may send during the next.
        sending = self._sending = self._sending or _Sending()
        sending.outer, sending.place, sending.sender = _innermost.get(), _place(), self
        self._token = _innermost.set(sending)
        return self

    def __exit__(self, *_: object) -> None:
        _innermost.reset(self._token)
        self._stop_sending()

    def _stop_sending(self) -> None:
        if self._sending is not None:
            self._sending.sender = None


@dataclass(slots=True)
class _Sending:
    """A sender's link in the chain of calls above a request."""

    sender: Sender | None = None
    """None outside its `with` block. A task that was started there keeps this in its context."""
    outer: "_Sending | None" = None
    place: tuple[object, object] | None = None


def senders() -> Iterator[Sender]:
    """The calls above a request that is sent now, from the innermost outwards.

    A hook or a tool that runs inside one of them sends its own requests, so it ends the list.
    """
    sending, place = _innermost.get(), _place()
    while sending is not None and (sender := sending.sender) and sending.place == place:
        yield sender
        sending = sending.outer


def note_request() -> None:
    """Tell the calls above that a request of theirs has been seen."""
    for sender in senders():
        sender.saw_request = True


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
    return _Denial(denial) if outermost_client() else denial


def denial_in(error: BaseException) -> BaseException:
    """Undoes `raised_as`. Any other exception is returned as it is."""
    return error.args[0] if isinstance(error, _Denial) else error


def outermost_client() -> "ClientCall | None":
    calls = [each for each in senders() if isinstance(each, ClientCall)]
    return calls[-1] if calls else None


class ClientCall(Declarable, Sender):
    """One call of a model client, which may take several attempts.

    A denial ends it at once, and an attempt that repeats a failed one is the same operation.
    """

    source: str | None = None
    """The `otelhooks.source` of its requests, outside a framework's run."""

    built: tuple[bytes, Any] | None = None
    """The body that it is about to send, and the same as data. It saves us from reading that."""
    failed_attempt: Any = None
    """A request that has failed, and stays open in case the client sends it again."""

    def __init__(self, instance: Any, args: Any, kwargs: Any) -> None:
        self.instance, self.args, self.kwargs = instance, args, kwargs
        watching.requests.switch_on()

    def provider(self) -> str | None:
        """Who serves its requests, if their address doesn't tell."""
        return None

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
            call._stop_sending()  # An interrupt may have skipped its `__exit__`.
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
            call._stop_sending()
            raise

    @classmethod
    @asynccontextmanager
    async def async_context(
        cls, function: Callable[..., Any], instance: Any, args: Any, kwargs: Any
    ) -> AsyncIterator[Any]:
        """Only entering the context belongs to the call, and not the caller's block."""
        async with AsyncExitStack() as stack:
            with cls(instance, args, kwargs):
                value = await stack.enter_async_context(function(*args, **kwargs))
            yield value

    def __exit__(self, *raised: Any) -> None:
        super().__exit__()
        error = raised[1]
        if self.failed_attempt is not None:
            self.failed_attempt.no_retry(error)
        self.built = self.failed_attempt = None
        if isinstance(error, _Denial) and outermost_client() is None:
            denial: HookDenied = error.args[0]
            raise denial from denial.decision.error


class LiveSession(ClientCall):
    """A framework's call that opens a live session, whose tools all pass a seam of ours.

    The task that reads the session may be outside any run, so the connection remembers this call.
    """

    def asks_about(self, tool_name: str) -> bool:
        return True
