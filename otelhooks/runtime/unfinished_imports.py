"""Lets a forked child import what another thread of its parent was still importing.

We load most of our code late, in whichever thread first needs it. A child forked at that moment
has half a module, and would wait for ever for a thread that it doesn't have.
"""

import _thread
import importlib._bootstrap
import os
import sys


def _forget() -> None:
    locks = getattr(importlib._bootstrap, "_module_locks", {})
    for name, reference in list(locks.items()):
        if getattr(reference(), "owner", None) not in (None, _thread.get_ident()):
            del locks[name]
            if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
                del sys.modules[name]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
