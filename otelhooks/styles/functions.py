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
    hold_stream: bool = False,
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
    hold_stream: bool = False,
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
    hold_stream: bool = False,
) -> str | Callable[[F], F]:
    """Subscribe a function to an event. Without `callback`, this is a decorator.

    Args:
        event: An event's name, or a pattern such as `"kanban_task_*"` or `"*"`.
        callback: Gets the payload, and may be async. It can answer with a `HookResult`, or with
            `None` or `True` to allow and `False` to deny.
        priority: Lower runs first. Ties run in the order in which they were added.
        matcher: A regular expression for the start of the event's target, such as a tool's name.
            An event with no target reaches every subscriber.
        registry: Where to subscribe, if not in the default registry.
        name: Shown in telemetry in place of the function's name.
        timeout: Seconds after which an async subscriber is cancelled.
        fail_open: Lets the work go ahead if this guard raises or times out. Otherwise that denies.
        observe: Makes it an observer. It runs after the hooks, even after a denial, and its answer
            is ignored. It gets its own copy of the payload's dicts, lists and sets.
        dry_run: Tries a guard out. Its answer is recorded, but neither that nor its changes and
            errors have any effect.
        hold_stream: For a guard on `after_llm`. The caller reads nothing of a streamed answer until
            this guard has allowed it, so the guard can withhold or rewrite all of it.

    Returns:
        An id for `remove_hook`. The decorator returns the function unchanged.

    Raises:
        ValueError: The event is unknown and has no dot in its name, `matcher` is not a regular
            expression, a sync subscriber has a `timeout`, an observer has `dry_run`, or
            `hold_stream` is not for a guard on `after_llm`.
    """
    options: dict[str, Any] = {
        "priority": priority,
        "matcher": matcher,
        "name": name,
        "timeout": timeout,
        "fail_open": fail_open,
        "observe": observe,
        "dry_run": dry_run,
        "hold_stream": hold_stream,
    }
    if callback is None:
        return (registry or default).on(event, **options)
    return (registry or default).table.add(event, callback, **options)


def remove_hook(hook_id: str, *, registry: HookRegistry | None = None) -> bool:
    """Unsubscribe by the id that `add_hook` returned. Events already fired are still delivered.

    Returns:
        Whether the id was found.
    """
    return (registry or default).table.remove(hook_id)


def has_hook(event: str, *, registry: HookRegistry | None = None) -> bool:
    """Return whether anything subscribes to `event`, by its name or by a pattern.

    Raises:
        ValueError: The event is unknown and has no dot in its name.
    """
    return bool((registry or default).table.route(events.require(event)))
