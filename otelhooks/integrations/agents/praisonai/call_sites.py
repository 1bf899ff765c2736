"""PraisonAI skips an event that has no subscribers, so we tell it that there are some.

We say that only to its own call sites: the program must still get the true answer.
"""

from typing import Any

from otelhooks.integrations.agents.praisonai import hooks
from otelhooks.kit import LibraryEvent, seams


def _event(kind: Any) -> LibraryEvent:
    return LibraryEvent(str(getattr(kind, "value", kind)), "praisonai")


def _has_hooks(wrapped: Any, registry: Any, args: Any, kwargs: Any) -> Any:
    found = wrapped(*args, **kwargs)
    if found or not args:
        return found
    event, (module, _) = _event(args[0]), hooks.caller()
    is_call_site = module.startswith("praisonai") and not module.endswith((".registry", ".manager"))
    return is_call_site and event.name not in hooks.OPERATION_EVENTS and event.is_wanted()


class _EmptyButTrue(list[Any]):
    """Gets `fire_hook` past its test for subscribers, without giving it one to call."""

    def __bool__(self) -> bool:
        return True


def _get_hooks(wrapped: Any, registry: Any, args: Any, kwargs: Any) -> Any:
    found = wrapped(*args, **kwargs)
    if found or hooks.delivering.get() is not None or hooks.caller()[1] != "fire_hook":
        return found
    return _EmptyButTrue() if args and _event(args[0]).is_wanted() else found


SEAMS = seams(
    "praisonaiagents.hooks.registry:HookRegistry", has_hooks=_has_hooks, get_hooks=_get_hooks
)
