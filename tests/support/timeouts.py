"""Shorter time-outs for a program whose test is about what follows a wait, not its length."""

import textwrap
from importlib import import_module

_MODULE_OF = {
    "GRACE": "otelhooks.core.background",
    "PATIENCE": "otelhooks.telemetry.export.providers",
    "RETRY_FOR": "otelhooks.telemetry.export.queue",
    "_RETRY_EVERY": "otelhooks.telemetry.export.queue",
}


def with_timeouts(source, **seconds):
    """`source`, after a line for each constant that sets it."""
    lines = []
    for name, value in seconds.items():
        module = _MODULE_OF[name]
        assert hasattr(import_module(module), name), f"{module} has no {name}"
        lines.append(f"import {module}; {module}.{name} = {value}")
    return "\n".join([*lines, textwrap.dedent(source)])


def impatient(source):
    """For a program whose exports are meant to fail: its exit gives up on them sooner."""
    return with_timeouts(source, PATIENCE=0.5)
