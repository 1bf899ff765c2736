"""Real threads and locks, whether or not gevent or eventlet has patched the process, or will."""

import os
from collections.abc import Callable
from importlib.machinery import BuiltinImporter
from importlib.util import module_from_spec
from typing import Any

# A fresh copy of `_thread`, which nobody else can reach to patch.
_thread: Any = module_from_spec(BuiltinImporter.find_spec("_thread"))  # type: ignore[arg-type]
BuiltinImporter.exec_module(_thread)

Lock, RLock = _thread.allocate_lock, _thread.RLock
get_ident, start_new_thread = _thread.get_ident, _thread.start_new_thread


def at_fork(**hooks: Callable[[], object]) -> None:
    """`os.register_at_fork`, where there are forks."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)
