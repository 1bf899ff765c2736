"""Has the first subscription or operation switch on the integrations.

A guard must hold under a plain `python app.py`, so they don't wait for telemetry.
"""

from otelhooks.core.registry import default
from otelhooks.operations import current


def _switch_on() -> None:
    from otelhooks.loading.loader import loader  # It loads wrapt.

    loader.switch_on()


def _carry_operations_into_threads() -> None:
    from otelhooks.loading.loader import loader

    loader.carry_operations_into_threads()


default._on_first_use = _switch_on
current.before_first_operation.append(_carry_operations_into_threads)
