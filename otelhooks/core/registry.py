"""The registry: who subscribes to which event, and in what order they are called."""

import itertools
import re
from collections.abc import Callable
from typing import Any, TypeVar, Unpack

from otelhooks.core import events, unpatched
from otelhooks.core.blocks import Steps, block
from otelhooks.core.faults import warn_once
from otelhooks.core.subscriptions import (
    HookOptions,
    Subscriber,
    Subscription,
    check_option_names,
    check_timeout,
    is_async,
)
from otelhooks.core.unpatched import at_fork

F = TypeVar("F", bound=Callable[..., object])

Route = tuple[Subscription, ...]
NOBODY: Route = ()

after_subscription: list[Callable[["SubscriptionTable"], object]] = []
"""Called with the table after each subscription, to patch the libraries that it needs."""

_MAX_ROUTES = 4096
_serial = itertools.count(1)
# One lock for all registries. It is held only while one changes, never while a subscriber runs.
_lock = unpatched.RLock()


class HookRegistry:
    """A set of subscribers. Make one to keep some apart from those of the default registry.

    Pass it as `registry=` both where you subscribe and where you fire. A registry keeps its
    subscribers alive until they are removed.
    """

    def __init__(self) -> None:
        self.table = SubscriptionTable()  # For otelhooks itself, and not for users.

    def on(
        self,
        event: str,
        matcher: str | None = None,
        *,
        priority: int = 100,
        **options: Unpack[HookOptions],
    ) -> Callable[[F], F]:
        """Return a decorator that subscribes a function. The arguments are `add_hook`'s."""
        check_option_names("on", options)

        def subscribe(callback: F) -> F:
            self.table.add(event, callback, priority=priority, matcher=matcher, **options)
            return callback

        return subscribe

    def list_hooks(self) -> dict[str, list[dict[str, Any]]]:
        """Return the subscribers of each event or pattern, in the order in which they are called.

        Each is a dict of `id`, `name`, `priority`, `matcher` and `observe`.
        """
        groups = self.table.by_event()
        return {event: [_describe(each) for each in group] for event, group in groups.items()}

    def clear(self, event: str | None = None) -> None:
        """Remove the subscribers of one event or pattern. By default, all and the approver."""
        self.table.clear(event)


class SubscriptionTable:
    """What a registry holds, as the rest of otelhooks reads and changes it."""

    def __init__(self) -> None:
        self.approver: Subscription | None = None
        self.known_routes: dict[str, Route] = {}
        """What `route` has returned since the last change. `fire_hook` reads it, to save a call."""
        self._subscriptions: dict[str, Subscription] = {}
        self._by_event: dict[str, dict[str, Subscription]] = {}

    def all(self) -> list[Subscription]:
        return list(self._subscriptions.values())

    def by_event(self) -> dict[str, list[Subscription]]:
        """The subscriptions to each event or pattern, in calling order."""
        with _lock:
            groups = self._by_event.items()
            return {key: sorted(group.values(), key=Subscription.rank) for key, group in groups}

    def clear(self, event: str | None = None) -> None:
        with _lock:
            group = (
                self._subscriptions
                if event is None
                else self._by_event.get(events.require_or_pattern(event), {})
            )
            for hook_id in list(group):
                self.remove(hook_id)
            if event is None:
                self.approver = None

    def add(
        self,
        event: str,
        callback: Callable[[Any], object],
        *,
        priority: int = 100,
        matcher: str | None = None,
        adapts: object = None,
        subscriber: Subscriber | None = None,
        background: bool = False,
        owner: object = None,
        **options: Unpack[HookOptions],
    ) -> str:
        """Subscribe `callback`, and return the id.

        If it is a style's adapter, `adapts` is the user's function behind it.
        """
        function = callback if adapts is None else adapts
        key = events.require_or_pattern(event)
        _warn_if_unlikely(key)
        if not callable(function):
            raise TypeError(f"A subscriber must be callable, and {function!r} is not")
        if not isinstance(priority, int | float):
            raise TypeError(f"priority must be a number, not {priority!r}")
        order = next(_serial)
        subscriber = subscriber or Subscriber.of(function, options.get("name"))
        subscription = Subscription(
            id=f"hook-{order}",
            event=key,
            callback=callback,
            subscriber=subscriber._replace(is_dry_run=options.get("dry_run", False)),
            order=order,
            priority=priority,
            matcher=_compile(matcher),
            is_async=is_async(function),
            background=background,
            owner=owner,
            **options,
        )
        _check_options(subscription, function)
        with _lock:
            self._subscriptions[subscription.id] = subscription
            self._by_event.setdefault(key, {})[subscription.id] = subscription
            self.known_routes = {}
        for tell in after_subscription:
            tell(self)
        return subscription.id

    def remove(self, hook_id: str) -> bool:
        with _lock:
            subscription = self._subscriptions.pop(hook_id, None)
            if subscription is None:
                return False
            group = self._by_event[subscription.event]
            del group[hook_id]
            if not group:
                del self._by_event[subscription.event]
            self.known_routes = {}
            return True

    @block
    def borrowed(self, keep: bool) -> Steps[None]:
        """Empty the table for the block, unless `keep`. Afterwards, restore what it had."""
        with _lock:
            saved = self._subscriptions, self._by_event, self.approver
            self._subscriptions = dict(saved[0])
            self._by_event = {event: dict(group) for event, group in saved[1].items()}
            if not keep:
                self.clear()
        yield
        with _lock:
            self._subscriptions, self._by_event, self.approver = saved
            self.known_routes = {}

    def owned_by(self, owner: object) -> list[Subscription]:
        with _lock:
            return [s for s in self._subscriptions.values() if s.owner is owner]

    def disown(self, owner: object, event: str | None = None) -> bool:
        """Remove `owner`'s subscriptions to one event, or all, and say whether it had any."""
        with _lock:
            found = [
                s
                for s in self.owned_by(owner)
                if event is None or s.event == events.require_or_pattern(event)
            ]
            for subscription in found:
                self.remove(subscription.id)
        return bool(found)

    def route(self, name: str) -> Route:
        """The subscribers to the event `name`: the hooks in order, then the observers in order."""
        route = self.known_routes.get(name)
        if route is None:
            with _lock:
                keys = [name, *(k for k in self._by_event if "*" in k and _matches(k, name))]
                found = (s for key in keys for s in self._by_event.get(key, {}).values())
                # A class hook hears an event once, however many of its patterns match.
                once = {s.identity() if s.subscriber.plugin else s.id: s for s in found}
                route = tuple(sorted(once.values(), key=Subscription.rank)) or NOBODY
                if len(self.known_routes) >= _MAX_ROUTES:
                    self.known_routes = {}
                self.known_routes[name] = route
        return route

    def guards(self, name: str, target: object = None) -> list[Subscription]:
        """The subscribers to `name` except observers. With `target`, only those that match it."""
        found = []
        for each in self.route(name):
            if each.observe:
                break
            if not target or each.matcher is None or each.matcher.match(str(target)):
                found.append(each)
        return found


def _check_options(hook: Subscription, function: object) -> None:
    if hook.observe and hook.dry_run:
        raise ValueError("dry_run is for a guard: an observer has no answer to try out")
    if hook.hold_stream and (hook.observe or not _matches(hook.event, "after_llm")):
        raise ValueError("hold_stream is for a guard on after_llm")
    check_timeout(function, hook.timeout)


def _matches(pattern: str, name: str) -> bool:
    regex = re.compile(".*".join(map(re.escape, pattern.split("*"))))
    spellings = [s for s, exported in events.NAMES.items() if exported == name] or [name]
    return any(map(regex.fullmatch, spellings))


def warn_if_near_miss(name: str) -> None:
    """Any dotted name is a valid event, so a typo in a known one can only be pointed out."""
    if near := events.near_miss(name):
        warn_once(
            ("near", name), "otelhooks: %r is not a known event; did you mean %r?", name, near
        )


def _warn_if_unlikely(key: str) -> None:
    if "*" not in key:
        warn_if_near_miss(key)
    elif "." not in key and not any(_matches(key, name) for name in set(events.NAMES.values())):
        warn_once(("pattern", key), "otelhooks: the pattern %r matches no known event", key)


def _compile(matcher: str | None) -> re.Pattern[str] | None:
    try:
        return None if matcher is None else re.compile(matcher)
    except re.error as error:
        raise ValueError(f"matcher {matcher!r} is not a regular expression: {error}") from None


def _describe(subscription: Subscription) -> dict[str, Any]:
    return {
        "id": subscription.id,
        "name": subscription.subscriber.name,
        "priority": subscription.priority,
        "matcher": subscription.matcher and subscription.matcher.pattern,
        "observe": subscription.observe,
    }


default = HookRegistry()


def get_default_registry() -> HookRegistry:
    """Return the registry that is used wherever `registry=` is left out."""
    return default


at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
