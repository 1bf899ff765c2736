"""Observers: one object, with a method for each event that it wants."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.text import did_you_mean
from otelhooks.styles.observer_methods import AgentObserver, AsyncAgentObserver

_METHODS = {
    name: tuple(inspect.signature(method).parameters)[1:]
    for name, method in inspect.getmembers(AsyncAgentObserver)
    if name.startswith(("on_", "a_on_"))
}

_DICT_KEYS = {
    "on_agent_start": ("before_agent", "messages"),
    "on_agent_end": ("after_agent", "final_message", "final_usage"),
    "on_llm_start": ("before_llm", "messages", "model"),
    "on_llm_end": ("after_llm", "response", "usage"),
    "on_tool_start": ("before_tool", "tool_name", "tool_args"),
    "on_tool_end": ("after_tool", "tool_name", "result", "seconds"),
    "on_tool_error": ("agent.tool_error", "tool_name", "error", "tool_args"),
    "on_tool_chunk": ("agent.tool_chunk", "tool_name", "chunk"),
    "on_iteration_start": ("agent.iteration_start", "iteration", "messages"),
    "on_iteration_end": ("agent.iteration_end", "iteration", "response"),
    "on_error": ("on_error", "error", "context"),
}
_FIRST = -(2**63)


def add_observer(
    observer: AgentObserver | Mapping[str, Callable[..., object]],
    registry: HookRegistry | None = None,
) -> None:
    """Subscribe the methods that an observer overrides. Adding it again changes nothing.

    Args:
        observer: An instance of a subclass of `AgentObserver`. A dict of functions works too, but
            is deprecated.
        registry: Where to subscribe, if not in the default registry.

    Raises:
        ValueError: It has an `on_*` or `a_on_*` method that we don't know, such as a misspelt one.
        TypeError: It is a class, not an instance.
    """
    registry = registry or default
    if isinstance(observer, type):
        raise TypeError(f"add_observer takes an instance: {observer.__name__}(), not the class")
    if isinstance(observer, Mapping):
        _check("key", observer, _DICT_KEYS, observer.get)
        message = "A dict of hooks is deprecated: subclass AgentObserver"
        warnings.warn(message, DeprecationWarning, stacklevel=2)
    else:
        offered = [name for name in dir(observer) if name.startswith(("on_", "a_on_"))]
        _check("method", offered, _METHODS, lambda name: getattr(observer, name))
    if not registry.table.owned_by(observer):
        (_add_dict if isinstance(observer, Mapping) else _add_object)(observer, registry)


def remove_observer(observer: object, registry: HookRegistry | None = None) -> bool:
    """Unsubscribe an observer, and return whether it was subscribed."""
    return (registry or default).table.disown(observer)


def _add_object(observer: Any, registry: HookRegistry) -> None:
    for name, fields in _METHODS.items():
        method = getattr(observer, name, None)
        if method is None or getattr(method, "__func__", None) is getattr(AsyncAgentObserver, name):
            continue
        registry.table.add(
            "agent." + name.partition("on_")[2],
            _adapter(method, fields),
            observe=True,
            adapts=method,
            background=name.startswith("a_") and not getattr(observer, "blocking", False),
            owner=observer,
        )


def _add_dict(hooks: Any, registry: HookRegistry) -> None:
    for key, function in hooks.items():
        event, *fields = _DICT_KEYS[key]
        adapter = _adapter(function, fields)
        registry.table.add(
            event, adapter, priority=_FIRST, observe=True, adapts=function, owner=hooks
        )


def _adapter(function: Callable[..., object], fields: Iterable[str]) -> Callable[[Any], object]:
    return lambda event: function(*(_field(event, name) for name in fields))


def _field(event: object, name: str) -> object:
    if name == "seconds":
        return (getattr(event, "duration_ms", None) or 0) / 1000
    if name == "final_message":
        return _ending(event)[0]
    if name == "final_usage":
        return _ending(event)[1]
    return getattr(event, name, None)


def _ending(event: Any) -> tuple[object, object]:
    """A run's last message and its usage. Some emitters give both inside the run's result."""
    result = event.response
    if event.usage is None and hasattr(result, "message") and hasattr(result, "usage"):
        return result.message, result.usage
    return result, event.usage


def _check(
    what: str, names: Iterable[str], known: Iterable[str], get: Callable[[str], object]
) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"Unknown observer {what} {name!r}{did_you_mean(str(name), known)}")
        if not callable(get(name)):
            raise TypeError(f"The observer {what} {name!r} is not callable")
