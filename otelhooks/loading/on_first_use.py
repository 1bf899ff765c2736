"""Switches on the integrations at the program's first subscription or operation.

They don't wait for telemetry, since a guard must also hold under a plain `python app.py`.
"""

import sys
from functools import partial
from importlib.util import find_spec

from otelhooks.core import faults, probes
from otelhooks.core.faults import contained
from otelhooks.core.registry import SubscriptionTable, after_subscription, default
from otelhooks.loading.catalogue import NAMESAKES
from otelhooks.operations import current
from otelhooks.patching.off_switch import off_switch
from otelhooks.runtime.process import changes
from otelhooks.runtime.process.startup import Startup


def expect_mix_up(name: str) -> None:
    """The program has imported our class `name`: switch on if a library has one by that name.

    The library would silently ignore ours, unless its integration is there to translate it.
    """
    package = NAMESAKES.get(name)
    if package and (package in sys.modules or find_spec(package)):
        from otelhooks.patching.engine import when_imported

        when_imported(package, partial(_translate_for, package))


def _translate_for(package: str) -> None:
    from otelhooks.loading.loader import loader  # Not at the top, since it imports wrapt.

    loader.switch_on()
    loader.apply_now(package)


def _follow_subscription(table: SubscriptionTable) -> None:
    if table is default.table:
        from otelhooks.loading.loader import loader

        loader.switch_on()
        loader.follow_guards()
    off_switch.note_subscription(table)


def _carry_operations_into_threads() -> None:
    def carry() -> None:
        from otelhooks.loading.loader import loader

        loader.carry_operations_into_threads()

    # The first operation may be where nothing can be imported. But with telemetry off, this may be
    # what loads the hooks, and their failure must stop the program.
    if probes.active is None:
        carry()
    else:
        Startup(contained(carry)).run()


changes.by_attach.run()
faults.divert = None
after_subscription.append(_follow_subscription)
current.before_first_operation.append(_carry_operations_into_threads)
