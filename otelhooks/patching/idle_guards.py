"""Warns at exit of tool guards that were never asked, when tools may have run without them."""

import atexit
from collections.abc import Iterable
from functools import cache

from otelhooks.core.faults import warn_once
from otelhooks.core.registry import default

_MAX_TOOLS = 1000
_uncovered: list[str] = []
_wanted_tools: set[str] = set()


def note_uncovered(why: str) -> None:
    """The program has imported a framework whose tools we can't see."""
    _uncovered.append(why)
    _check_at_exit()


def note_wanted(tools: Iterable[str]) -> None:
    """A model has asked for these tools, outside any framework that we cover."""
    if len(_wanted_tools) < _MAX_TOOLS:
        _wanted_tools.update(tools)
    _check_at_exit()


@cache
def _check_at_exit() -> None:
    atexit.register(_warn)


def _warn() -> None:
    for hook in default._route("before_tool"):
        if hook.event != "before_tool" or hook.observe or hook.was_asked:
            continue
        reasons = _uncovered or [
            f"A model asked for {tool}: if your program ran that, put @otelhooks.tool on it"
            for tool in sorted(_wanted_tools)
            if hook.matcher is None or hook.matcher.match(tool)
        ]
        if reasons:
            name = hook.subscriber.name
            warn_once(name, "otelhooks: the guard %s was never asked. %s", name, reasons[0])
