"""Plain functions as hooks."""

from collections.abc import Callable
from typing import Any, TypeVar, Unpack, overload

from otelhooks.core import events
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.subscriptions import HookOptions, check_option_names

F = TypeVar("F", bound=Callable[..., object])


@overload
def add_hook(
    event: str,
    callback: Callable[[Any], object],
    priority: int = 100,
    matcher: str | None = None,
    *,
    registry: HookRegistry | None = None,
    **options: Unpack[HookOptions],
) -> str: ...


@overload
def add_hook(
    event: str,
    callback: None = None,
    priority: int = 100,
    matcher: str | None = None,
    *,
    registry: HookRegistry | None = None,
    **options: Unpack[HookOptions],
) -> Callable[[F], F]: ...


def add_hook(
    event: str,
    callback: Callable[[Any], object] | None = None,
    priority: int = 100,
    matcher: str | None = None,
    *,
    registry: HookRegistry | None = None,
    **options: Unpack[HookOptions],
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
        **options: `name`, `timeout`, `fail_open`, `observe`, `dry_run` and `hold_stream`.

    Returns:
        An id for `remove_hook`. The decorator returns the function unchanged.

    Raises:
        ValueError: The event is unknown and has no dot in its name, `matcher` is not a regular
            expression, a sync subscriber has a `timeout`, an observer has `dry_run`, or
            `hold_stream` is not for a guard on `after_llm`.
    """
    check_option_names("add_hook", options)
    registry = registry or default
    if callback is None:
        return registry.on(event, matcher, priority=priority, **options)
    return registry.table.add(event, callback, priority=priority, matcher=matcher, **options)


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
