"""Saying so when a program uses an agent framework that we don't cover."""

import atexit
import sys
from collections.abc import Iterable
from functools import cache

from otelhooks.core.faults import warn_once
from otelhooks.core.registry import default
from otelhooks.loading.catalogue import UNCOVERED, Entry

CONSEQUENCE = "its hooks are not timed, and its tools are guarded only through @otelhooks.tool"


def uncovered(entries: Iterable[Entry]) -> dict[str, str]:
    """Each package and its framework's name, less those that a third party's integration covers."""
    covered = {entry.package.partition(".")[0] for entry in entries}
    return {p: name for p, name in UNCOVERED.items() if p.partition(".")[0] not in covered}


def imported(entries: Iterable[Entry]) -> list[str]:
    return [name for package, name in uncovered(entries).items() if package in sys.modules]


@cache
def warn_at_exit(framework: str) -> None:
    """Warn of guards that were never asked, which can't be known until the program exits."""
    atexit.register(_warn_of_idle_guards, framework)


def _warn_of_idle_guards(framework: str) -> None:
    message = "otelhooks: the guard %s was never asked. We don't cover %s: %s"
    for hook in default._route("before_tool"):
        if hook.event == "before_tool" and not (hook.observe or hook.was_asked):
            name = hook.subscriber.name
            warn_once((name, framework), message, name, framework, CONSEQUENCE)
