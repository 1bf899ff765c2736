"""Which subscriber calls the running code is inside, so that its queries and spans count for them.

A sync call has its thread to itself, so it is found by its thread, and costs nothing more. A call
that shares its thread, as on an event loop, enters itself in a context variable. Work that is
handed to a thread pool takes its calls along. No look-up grows with the calls that run elsewhere.
"""

import threading
from collections.abc import Callable, Coroutine, Generator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias
from weakref import ref

if TYPE_CHECKING:
    from otelhooks.telemetry.spans.subscribers import SubscriberCall

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

Calls = tuple["ref[SubscriberCall]", ...]
"""Weak, since a task or a pool's job may outlive the call that started it."""
Key: TypeAlias = "int | SubscriberCall | ref[SubscriberCall]"
"""A sync call's thread, or the sync call that it is inside. Any other call's entered reference."""
Running = dict["Key | None", "SubscriberCall"]


class Errand(NamedTuple):
    """What a pool's thread is doing for some calls."""

    calls: Calls
    place: str
    """The line that handed the work over."""


running: Running = {}
"""The calls whose clocks are running. The newest watcher shares it."""
errands: dict[int, Errand] = {}
"""By the thread that runs each."""

_entered: ContextVar[Calls] = ContextVar("otelhooks.calls", default=())


def calls() -> "set[SubscriberCall]":
    """The calls that the caller is inside, and whose clocks are running."""
    thread = threading.get_ident()
    found, call = set(), running.get(thread)
    while call is not None:
        found.add(call)
        call = running.get(call)
    errand = errands.get(thread)
    for weak in _entered.get() + (errand.calls if errand else ()):
        if (call := weak()) and running.get(call.key) is call:
            found.add(call)
    return found


def enter(call: "ref[SubscriberCall]") -> None:
    if outer := _entered.get():
        _entered.set((*[weak for weak in outer if weak is not call and weak()], call))
    else:
        _entered.set((call,))


def leave(call: "ref[SubscriberCall]") -> None:
    """If this is not the context that it entered, it stays there, but is no longer `running`."""
    if (entered := _entered.get()) and entered[-1] is call:
        _entered.set(entered[:-1])


def run_errand(errand: Errand, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    thread = threading.get_ident()
    earlier = errands.get(thread)  # A thread that waits for a loop may take jobs from it meanwhile.
    try:
        errands[thread] = errand
        return work(*args, **kwargs)
    except BaseException as error:
        if error.__traceback__ is not None:  # Leave this frame out of it.
            error.__traceback__ = error.__traceback__.tb_next
        raise
    finally:
        if earlier is None:
            errands.pop(thread, None)
        else:
            errands[thread] = earlier


def threads_working_for(call: "SubscriberCall") -> list[int]:
    return [thread for thread, errand in errands.copy().items() if ref(call) in errand.calls]


def kept_apart(coroutine: Coroutine[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Await a coroutine that shares its context with other tasks, but must not share its calls."""
    own = _entered.get()
    step: Callable[[Any], Any] = coroutine.send
    value: Any = None
    while True:
        shared = _entered.get()
        _entered.set(own)
        try:
            request = step(value)
        except StopIteration as stop:
            return stop.value
        finally:
            value, own = None, _entered.get()
            _entered.set(shared)
        try:
            step, value = coroutine.send, (yield request)
        except BaseException as error:
            step, value = coroutine.throw, error
