"""Switches on the integrations at the program's first subscription or operation.

They don't wait for telemetry, since a guard must also hold under a plain `python app.py`.
"""

import sys
from importlib.util import find_spec

from otelhooks.core.registry import default
from otelhooks.operations import current

_SAME_NAME_IN = {
    "AsyncAgentObserver": "selectools",
    "HookRegistry": "praisonaiagents",
    "HookResult": "praisonaiagents",
}
"""Classes of ours that a program may hand to the library which has its own by that name."""


def expect_mix_up(name: str) -> None:
    """The program has imported our class `name`: switch on if a library has one by that name.

    The library would silently ignore ours, unless its integration is there to translate it.
    """
    package = _SAME_NAME_IN.get(name)
    if package and (package in sys.modules or find_spec(package)):
        from otelhooks.patching.engine import when_imported

        when_imported(package, _switch_on)


def _switch_on() -> None:
    from otelhooks.loading.loader import loader  # Not at the top, since it imports wrapt.

    loader.switch_on()
    loader.follow_guards()


def _carry_operations_into_threads() -> None:
    from otelhooks.loading.loader import loader

    loader.carry_operations_into_threads()


default._on_subscription = _switch_on
current.before_first_operation.append(_carry_operations_into_threads)
