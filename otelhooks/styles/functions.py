"""Plain functions as hooks."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

from otelhooks.core import events
from otelhooks.core.registry import HookRegistry, default

F = TypeVar("F", bound=Callable[..., object])


@overload
def add_hook(
    event: str,
    callback: Callable[[Any], object],
    priority: int = 100,
    matcher: str | None = None,
    *,
    registry: HookRegistry | None = None,
    name: str | None = None,
    timeout: float | None = None,
    fail_open: bool = False,
    observe: bool = False,
    dry_run: bool = False,
) -> str: ...


@overload
def add_hook(
    event: str,
    callback: None = None,
    priority: int = 100,
    matcher: str | None = None,
    *,
    registry: HookRegistry | None = None,
    name: str | None = None,
    timeout: float | None = None,
    fail_open: bool = False,
    observe: bool = False,
    dry_run: bool = False,
) -> Callable[[F], F]: ...


def add_hook(
    event: str,
    callback: Callable[[Any], object] | None = None,
    priority: int = 100,
    matcher: str | None = None,
    *,
    registry: HookRegistry | None = None,
    name: str | None = None,
    timeout: float | None = None,
    fail_open: bool = False,
    observe: bool = False,
    dry_run: bool = False,
) -> str | Callable[[F], F]:
    """Subscribe `callback` to an event or a `*` pattern and return an id, or act as a decorator.

    Lower priorities run first, and ties in the order added. `matcher` is a regular expression for
    the start of the event's target. `timeout` cancels an async subscriber after that many seconds.
    With `observe`, the subscriber runs after the hooks, on a copy, and has no say. With `dry_run`,
    it runs among them, also on a copy, and its answer is only recorded.
    """
    options: dict[str, Any] = {
        "priority": priority,
        "matcher": matcher,
        "name": name,
        "timeout": timeout,
        "fail_open": fail_open,
        "observe": observe,
        "dry_run": dry_run,
    }
    if callback is None:
        return (registry or default).on(event, **options)
    return (registry or default)._subscribe(event, callback, **options)


def remove_hook(hook_id: str, *, registry: HookRegistry | None = None) -> bool:
    """Unsubscribe, and say whether the id was found. Events already fired are still delivered."""
    return (registry or default)._unsubscribe(hook_id)


def has_hook(event: str, *, registry: HookRegistry | None = None) -> bool:
    """Whether anything subscribes to `event`, by name or by pattern."""
    return bool((registry or default)._route(events.require(event)))
