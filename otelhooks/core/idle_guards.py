"""Names at exit each guard that was never asked, if it may have missed something."""

import atexit
from functools import cache

from otelhooks.core import tool_ledger
from otelhooks.core.faults import warn_once
from otelhooks.core.registry import default

_MAX_TOOLS = 20
_uncovered: list[str] = []
_tools: dict[str, None] = {}


def note_uncovered(why: str) -> None:
    """The program has imported a framework that we don't cover."""
    _uncovered.append(why)
    _check_at_exit()


def note_tool(name: str) -> None:
    """The program has run this tool, or a model has asked it to."""
    if name not in _tools and len(_tools) < _MAX_TOOLS:
        _tools[name] = None
        _check_at_exit()


@cache
def _check_at_exit() -> None:
    atexit.register(_warn)


def _warn() -> None:
    for event in ("before_llm", "before_tool", "after_tool"):
        for hook in default.table.route(event):
            if hook.event != event or hook.observe or hook.was_asked:
                continue
            why = _uncovered[0] if _uncovered and event != "after_tool" else None
            pattern, known = hook.matcher, (*_tools, *tool_ledger.covered)
            if event != "before_llm" and pattern and _tools and not any(map(pattern.match, known)):
                why = f"Its matcher {pattern.pattern!r} fits none of the tools: {', '.join(_tools)}"
            if why:
                name = hook.subscriber.name
                warn_once(name, "otelhooks: the guard %s was never asked. %s", name, why)
