"""Saying so when a program uses an agent framework that we don't cover."""

import sys
from collections.abc import Iterable
from functools import cache

from otelhooks.core import tool_ledger
from otelhooks.loading.catalogue import UNCOVERED, Entry

CONSEQUENCE = "its hooks are not timed, and guards see only its HTTP requests and their answers"


def uncovered(entries: Iterable[Entry]) -> dict[str, str]:
    """Each package and its framework's name, less those that a third party's integration covers."""
    covered = {entry.package.partition(".")[0] for entry in entries}
    return {p: name for p, name in UNCOVERED.items() if p.partition(".")[0] not in covered}


def imported(entries: Iterable[Entry]) -> list[str]:
    return [name for package, name in uncovered(entries).items() if package in sys.modules]


@cache
def warn_at_exit(framework: str) -> None:
    """Warn of guards that were never asked, which can't be known until the program exits."""
    tool_ledger.note_uncovered(f"We don't cover {framework}: {CONSEQUENCE}")
