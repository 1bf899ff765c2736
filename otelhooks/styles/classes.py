"""Class hooks: observers with metadata, a configuration, set-up and teardown."""

import logging
from collections.abc import Awaitable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeVar

from otelhooks.core import events, teardown
from otelhooks.core.dispatch import run_now
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.subscriptions import Subscriber
from otelhooks.styles.class_metadata import Metadata

H = TypeVar("H", bound="BaseEventHook")

EventType = events.HookEvent


class BaseEventHook:
    """The base class of a plugin: an observer with metadata, a configuration, set-up and teardown.

    Set the attributes from `label` to `event_types`, override `on_triggered`, and pass the class to
    `load_hook`. Each of the three `on_` methods may be sync or async.
    """

    label: ClassVar[str]
    """A short id. It names the hook in telemetry, in errors and in its logger."""
    name: ClassVar[str]
    """A name for people to read."""
    description: ClassVar[str]
    """What the hook does."""
    version: ClassVar[str]
    """The hook's own version, such as `"1.0"`."""
    compatible_framework_version: ClassVar[str]
    """A specifier such as `">=0.1"`. It must admit this release of otelhooks."""
    authors: ClassVar[Iterable[str]]
    """At least one name."""
    event_types: ClassVar[Iterable[str]] = ()
    """The events or patterns that it subscribes to when it is loaded. By default, none."""

    config: dict[str, Any]
    """A copy of the configuration that `load_hook` was given."""
    logger: logging.LoggerAdapter[logging.Logger]
    """The `otelhooks.hooks.<label>` logger. Its messages take `{}` placeholders."""

    def on_setup(self) -> Awaitable[None] | None:
        """Runs before the first event. If it raises, the hook is not loaded."""

    def on_triggered(self, event: Any) -> Awaitable[None] | None:
        """Runs for each event that the hook subscribes to, with a copy of the payload."""

    def on_teardown(self) -> Awaitable[None] | None:
        """Runs once, at `unload_hook` or when the process exits normally."""

    @property
    def subscribed_event_types(self) -> frozenset[str]:
        """The events and patterns that it subscribes to now."""
        loaded = _loaded.get(id(self))
        owned = loaded.registry.table.owned_by(self) if loaded else ()
        return _Spellings(events.resolve_hook_event(s.event) or s.event for s in owned)

    def subscribe_to_event_type(self, event_type: str) -> None:
        """Hear one more event or pattern. Call it in `on_setup` or later, until it is unloaded."""
        if (loaded := _loaded.get(id(self))) is None:
            raise RuntimeError(f"{type(self).__name__} is not loaded: use load_hook")
        if events.require_or_pattern(event_type) not in self.subscribed_event_types:
            subscriber = Subscriber.of(self.on_triggered)._replace(
                plugin=loaded.metadata.label, version=loaded.metadata.version
            )
            loaded.registry.table.add(
                event_type, self.on_triggered, observe=True, subscriber=subscriber, owner=self
            )

    def unsubscribe_from_event_type(self, event_type: str) -> None:
        """Stop hearing an event or a pattern."""
        if loaded := _loaded.get(id(self)):
            loaded.registry.table.disown(self, event_type)


@dataclass
class _Loaded:
    """What we keep about a loaded hook. The hook's own attributes are left to its author."""

    hook: BaseEventHook
    metadata: Metadata
    registry: HookRegistry


_loaded: dict[int, _Loaded] = {}
"""By the hook's `id`, since a hook need not be hashable."""


def load_hook(
    cls: type[H], config: Mapping[str, Any] | None = None, registry: HookRegistry | None = None
) -> H:
    """Check a class hook's metadata, run its `on_setup`, and subscribe it.

    Args:
        cls: A subclass of `BaseEventHook`.
        config: Becomes the hook's `config`.
        registry: Where to subscribe, if not in the default registry.

    Returns:
        The instance, for `unload_hook`.

    Raises:
        HookLoadError: The hook can't be loaded. Nothing is left subscribed.
    """
    return run_now(_load(cls, config, registry or default, awaited=False))


async def aload_hook(
    cls: type[H], config: Mapping[str, Any] | None = None, registry: HookRegistry | None = None
) -> H:
    """The same as `load_hook`, but an async `on_setup` runs on the current event loop."""
    return await _load(cls, config, registry or default, awaited=True)


def unload_hook(hook: BaseEventHook) -> None:
    """Unsubscribe a class hook, and run its `on_teardown`.

    An error in the teardown is logged. A second call does nothing.
    """
    run_now(_unload(hook, awaited=False))


async def aunload_hook(hook: BaseEventHook) -> None:
    """The same as `unload_hook`, but an async `on_teardown` runs on the current event loop."""
    await _unload(hook, awaited=True)


async def _load(
    cls: type[H], config: Mapping[str, Any] | None, registry: HookRegistry, awaited: bool
) -> H:
    if not (isinstance(cls, type) and issubclass(cls, BaseEventHook)):
        raise TypeError(f"load_hook takes a subclass of BaseEventHook, not {cls!r}")
    metadata = Metadata.of(cls)
    hook = cls.__new__(cls)
    hook.config = dict(config or {})
    hook.logger = _BraceLogger(logging.getLogger(f"otelhooks.hooks.{metadata.label}"))
    # Until it is set up, the hook has a registry of its own. So it hears no event early, and a
    # failure leaves nothing subscribed.
    loaded = _loaded[id(hook)] = _Loaded(hook, metadata, HookRegistry())

    def prepare() -> object:
        cls.__init__(hook)
        for event_type in metadata.event_types:
            hook.subscribe_to_event_type(event_type)
        return hook.on_setup()

    await teardown.set_up(metadata.label, prepare, partial(_loaded.pop, id(hook)), awaited)
    wanted, loaded.registry = hook.subscribed_event_types, registry
    for event_type in wanted:
        hook.subscribe_to_event_type(event_type)
    teardown.until_exit(hook, partial(unload_hook, hook))
    return hook


async def _unload(hook: BaseEventHook, awaited: bool) -> None:
    if teardown.release(hook):
        loaded = _loaded.pop(id(hook))
        loaded.registry.table.disown(hook)
        await teardown.tear_down(loaded.metadata.label, hook, hook.on_teardown, awaited)


class _Spellings(frozenset[str]):
    """A set of events, in which `in` finds an event by any of its spellings."""

    def __contains__(self, event: object) -> bool:
        return super().__contains__(events.lookup(event) or event)


class _BraceLogger(logging.LoggerAdapter[logging.Logger]):
    """A logger that takes `{}` placeholders."""

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        options = {k: kwargs.pop(k) for k in ("exc_info", "stack_info", "extra") if k in kwargs}
        message = _Message(str(msg), args, kwargs) if args or kwargs else msg
        self.logger.log(level, message, stacklevel=2, **options)


class _Message:
    """Formatted by the handler, so that a wrong placeholder is reported, not raised."""

    def __init__(self, template: str, args: tuple[object, ...], kwargs: dict[str, Any]) -> None:
        self._format = partial(template.format, *args, **kwargs)

    def __str__(self) -> str:
        return self._format()
