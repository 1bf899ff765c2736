"""Other time-outs and limits, for a test that is about what follows them and not their size."""

import textwrap
from importlib import import_module

_MODULE_OF = {
    "GRACE": "otelhooks.core.background",
    "MAX_BYTES": "otelhooks.export.queue",
    "PATIENCE": "otelhooks.export.flushing",
    "RETRY_FOR": "otelhooks.export.queue",
    "_FIRST_PAUSE": "otelhooks.export.queue",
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
