"""Has the first subscription or operation switch on the integrations.

A guard must hold under a plain `python app.py`, so they don't wait for telemetry.
"""

import sys
from importlib.util import find_spec

from otelhooks.core.registry import default
from otelhooks.operations import current

_NAMESAKES = {
    "AsyncAgentObserver": "selectools",
    "HookRegistry": "praisonaiagents",
    "HookResult": "praisonaiagents",
}
"""Classes of ours that a program may hand to the library which has its own by that name."""


def expect_mix_up(name: str) -> None:
    """The library would ignore our class without a word, and the program may never subscribe."""
    package = _NAMESAKES.get(name)
    if package and (package in sys.modules or find_spec(package)):
        from otelhooks.patching.engine import when_imported

        when_imported(package, _switch_on)


def _switch_on() -> None:
    from otelhooks.loading.loader import loader  # It loads wrapt.

    loader.switch_on()


def _carry_operations_into_threads() -> None:
    from otelhooks.loading.loader import loader

    loader.carry_operations_into_threads()


default._on_first_use = _switch_on
current.before_first_operation.append(_carry_operations_into_threads)
