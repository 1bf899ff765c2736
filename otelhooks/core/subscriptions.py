"""A subscription, and the identity of the user's code behind it."""

import functools
import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict


class Subscriber(NamedTuple):
    """Who is called, as the user would recognise it: their function, not an adapter around it."""

    name: str
    function: str
    file: str | None = None
    line: int | None = None
    plugin: str | None = None
    """The label of a class hook."""
    version: str | None = None
    is_approver: bool = False
    """An approver may wait for a person, so it never counts as slow."""
    is_dry_run: bool = False
    """Its answer is recorded, and has no effect."""
    other_entries: tuple[tuple[str | None, int | None], ...] = ()
    """For middleware that works in several functions, the file and line of each of the others."""

    def location(self) -> str:
        return f"{self.file}:{self.line}" if self.file else ""

    @classmethod
    def of(cls, callback: object, name: str | None = None) -> "Subscriber":
        target: Any = callback
        while isinstance(target, functools.partial):
            target = target.func
        target = inspect.unwrap(target)
        named = target if hasattr(target, "__qualname__") else type(target)
        module = getattr(named, "__module__", None) or _file_name(named) or "builtins"
        # In a spawned child, the script has another name.
        function = f"{module.replace('__mp_main__', '__main__')}.{named.__qualname__}"
        code = getattr(target, "__code__", None) or getattr(named.__call__, "__code__", None)
        if code is None:
            return cls(name or function, function)
        return cls(name or function, function, code.co_filename, code.co_firstlineno)


def _file_name(function: object) -> str:
    """For a function in a file that was run and not imported, such as Sphinx's `conf.py`."""
    file = getattr(function, "__globals__", {}).get("__file__", "")
    return inspect.getmodulename(str(file)) or ""


class HookOptions(TypedDict, total=False):
    """The options of `add_hook`. `Subscription` has a field for each, with its default."""

    name: str | None
    """Shown in telemetry in place of the function's name."""
    timeout: float | None
    """Seconds after which an async subscriber is cancelled."""
    fail_open: bool
    """Lets the work go ahead if this guard raises or times out. Otherwise that denies."""
    observe: bool
    """Makes it an observer. It runs after the hooks, even after a denial, and its answer is
    ignored. It gets its own copy of the payload's dicts, lists and sets."""
    dry_run: bool
    """Tries a guard out. Its answer is recorded, but neither that nor its changes and errors have
    any effect."""
    hold_stream: bool
    """For a guard on `after_llm`. The caller reads nothing of a streamed answer until this guard
    has allowed it, so the guard can withhold or rewrite all of it."""


def check_option_names(caller: str, names: Iterable[str]) -> None:
    """Refuse a misspelt option, as Python would if each were a parameter."""
    for name in names:
        if name not in HookOptions.__optional_keys__:
            raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}")


@dataclass(slots=True, eq=False, repr=False)
class Subscription:
    """One subscriber on one event or pattern, with the options that it was added with."""

    id: str
    event: str
    """An exported event name, or a pattern with `*`."""
    callback: Callable[[Any], object]
    subscriber: Subscriber
    order: int
    priority: int = 100
    matcher: re.Pattern[str] | None = None
    name: str | None = None
    timeout: float | None = None
    fail_open: bool = False
    observe: bool = False
    dry_run: bool = False
    hold_stream: bool = False
    is_async: bool = False
    background: bool = False
    """On a running loop, this subscriber is called later, and the emitter never waits for it."""
    owner: object = None
    """The observer or class hook that made this subscription. It gets all its events in order."""
    was_asked: bool = False
    """A decision has reached this hook. At exit, we warn of guards that none has reached."""
    is_passive: bool = field(init=False)
    """An observer or a dry run. It gets a copy of the payload."""

    def __post_init__(self) -> None:
        self.is_passive = self.observe or self.subscriber.is_dry_run

    def identity(self) -> int:
        """Subscriptions with the same identity must hear their events in order."""
        return id(self.callback if self.owner is None else self.owner)

    def rank(self) -> tuple[bool, int, int]:
        return self.observe, self.priority, self.order


def is_async(callback: object) -> bool:
    while isinstance(callback, functools.partial):
        callback = callback.func
    return inspect.iscoroutinefunction(callback) or inspect.iscoroutinefunction(
        type(callback).__call__
    )


def check_timeout(callback: object, timeout: float | None) -> None:
    if timeout is not None and not is_async(callback):
        raise ValueError("timeout needs an async subscriber: a sync one can't be cancelled")
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
