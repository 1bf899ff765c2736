"""For a program that gives PraisonAI our `HookResult` or `HookRegistry` in place of its own.

PraisonAI checks their types. It would take our result for an allow, so we translate that. It would
ignore our registry, so we warn.
"""

import logging
from functools import cache
from typing import Any

from otelhooks.kit import Overlay, Seam

_CANNOT_ASK = "Approval is needed, and PraisonAI's subscribers have no approver"


def _is_ours(value: object, class_name: str) -> bool:
    bases = ((cls.__module__.partition(".")[0], cls.__name__) for cls in type(value).__mro__)
    return ("otelhooks", class_name) in bases


def _translated(answer: Any) -> Any:
    if not _is_ours(answer, "HookResult"):
        return answer
    from praisonaiagents.hooks.types import HookResult

    if answer.decision == "ask":  # PraisonAI would go ahead without asking anyone.
        return HookResult.deny(_CANNOT_ASK)
    return HookResult(**{k: v for k, v in vars(answer).items() if hasattr(HookResult, k)})


def translating(hook: Any) -> Any:
    """One of PraisonAI's subscribers, for one call, with our result turned into PraisonAI's."""
    function: Any = getattr(hook, "func", None)
    if function is None:  # A shell command.
        return hook

    async def awaited(event: Any) -> Any:
        return _translated(await function(event))

    return Overlay(hook, func=awaited if hook.is_async else lambda e: _translated(function(e)))


def _plugin_attribute(wrapped: Any, plugin: Any, args: Any, kwargs: Any) -> Any:
    """A plugin's answer is read by an adapter, before it would get to `translating`."""
    found = wrapped(*args, **kwargs)
    return (lambda *a, **k: _translated(found(*a, **k))) if callable(found) else found


def warn_of_our_registry(agent: Any) -> None:
    given = [getattr(agent, "_hooks_registry_param", None), *getattr(agent, "_hooks", ())]
    if any(_is_ours(each, "HookRegistry") for each in given):
        _warn_once()


@cache
def _warn_once() -> None:
    logging.getLogger("otelhooks").warning(
        "otelhooks: PraisonAI ignores an otelhooks.HookRegistry given as hooks=. Only the guards "
        "on our default registry are asked: use otelhooks.add_hook, and test event.agent_name"
    )


_PLUGIN = "praisonaiagents.plugins.manager:_ResolvingPlugin"

SEAMS = [Seam(_PLUGIN, "__getattr__", _plugin_attribute, optional=True)]
