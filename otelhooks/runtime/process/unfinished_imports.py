"""Lets a forked child load what another thread of its parent was still loading for us.

We load most of our code late, in whichever thread first needs it. A child forked at that moment
has half a module, and would wait for ever for a thread that it doesn't have.
"""

import importlib._bootstrap
import sys

from otelhooks.core.unpatched import at_fork, get_ident

_NEEDED = ("otelhooks", "opentelemetry")


def _forget() -> None:
    """Forget the half-loaded modules that we need, and those that they were importing."""
    locks, loading_ours = getattr(importlib._bootstrap, "_module_locks", {}), set()
    for name, reference in list(locks.items()):  # In the order in which the imports began.
        if (thread := getattr(reference(), "owner", None)) in (None, get_ident()):
            continue
        if name.partition(".")[0] in _NEEDED or thread in loading_ours:
            loading_ours.add(thread)
            del locks[name]
            if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
                del sys.modules[name]


at_fork(after_in_child=_forget)
