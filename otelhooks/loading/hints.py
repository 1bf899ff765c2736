"""For a summary with nothing in it: the hook systems that were imported, and how to time them."""

import sys
from collections.abc import Iterable, Iterator

from otelhooks.loading.catalogue import BUSES
from otelhooks.loading.loader import loader
from otelhooks.patching.engine import patches
from otelhooks.settings import OFF_BY_DEFAULT

_MISSED_IF_EARLIER = {"_pytest.main": "pytest's plugins", "sqlalchemy": "SQLAlchemy's listeners"}
"""Subscribers that we can time only if they are added after we start, by a module of theirs."""


def imported_too_early() -> list[str]:
    """Call this as telemetry starts, and give the result to `hints`."""
    return [module for module in _MISSED_IF_EARLIER if module in sys.modules]


def hints(imported_first: Iterable[str]) -> Iterator[str]:
    """One sentence for each hook system in this process that a change of command would time."""
    given = {patch.target for patch in list(patches) if patch.report.kind == "bus"}
    for target, what in BUSES.items():
        module = target.partition(":")[0]
        if module in sys.modules and not given & {target, module}:
            yield f"To time {what}, add --bus {target}"
    for entry in loader.entries:
        # Every program imports `logging`, so that is no reason to suggest it.
        only_times = entry.fires == () and entry.name not in OFF_BY_DEFAULT
        if only_times and entry.package in sys.modules and loader.is_disabled(entry):
            yield f"To time the subscribers of {entry.name}, take it out of --disable"
    for module in imported_first:
        yield (
            f"Any of {_MISSED_IF_EARLIER[module]} that were added before otelhooks started are "
            "not timed. To time them, start the program with `otelhooks run`"
        )
