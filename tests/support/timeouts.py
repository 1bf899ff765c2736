"""Other time-outs and limits, for a test that is about what follows them and not their size."""

import ast
import functools
import textwrap

from tests.support.programs import ROOT

_MODULE_OF = {
    "CAPACITY": "otelhooks.runtime.sdk.waiting_room",
    "GRACE": "otelhooks.core.background",
    "MAX_BYTES": "otelhooks.export.queue",
    "PATIENCE": "otelhooks.export.flushing",
    "RETRY_FOR": "otelhooks.export.queue",
    "_FIRST_PAUSE": "otelhooks.export.queue",
    "_MAX_UNSUMMED": "otelhooks.telemetry.metrics.children",
}


@functools.cache
def check_settable(module, name):
    """Raise unless `module` assigns the constant, and a function there reads it at each call.

    Otherwise setting it would succeed and change nothing, as where it is only imported.
    """
    tree = ast.parse((ROOT / f"{module.replace('.', '/')}.py").read_text())
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    bodies = [statement for function in functions for statement in function.body]
    assert _has_name(tree.body, name, ast.Store), f"{module} does not define {name}"
    assert _has_name(bodies, name, ast.Load), f"no function of {module} reads {name}"


def _has_name(statements, name, use):
    nodes = (node for statement in statements for node in ast.walk(statement))
    return any(isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, use) for n in nodes)


def with_timeouts(source, **seconds):
    """`source`, after a line for each constant that sets it."""
    lines = []
    for name, value in seconds.items():
        module = _MODULE_OF[name]
        check_settable(module, name)
        lines.append(f"import {module}; {module}.{name} = {value}")
    return "\n".join([*lines, textwrap.dedent(source)])


def impatient(source):
    """For a program whose exports are meant to fail: its exit gives up on them sooner."""
    return with_timeouts(source, PATIENCE=0.5)
