"""Real threads, locks and waits, whether or not gevent or eventlet has patched the process."""

import os
from collections.abc import Callable
from importlib.machinery import BuiltinImporter
from importlib.util import find_spec, module_from_spec
from typing import Any


def _fresh_copy(name: str) -> Any:
    """A copy of a C module, which nobody else can reach to patch."""
    spec: Any = BuiltinImporter.find_spec(name) or find_spec(name)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_thread, _select = _fresh_copy("_thread"), _fresh_copy("select")

Lock, RLock = _thread.allocate_lock, _thread.RLock
get_ident, start_new_thread = _thread.get_ident, _thread.start_new_thread
poll: Any = getattr(_select, "poll", None)


def at_fork(**hooks: Callable[[], object]) -> None:
    """`os.register_at_fork`, where there are forks."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)
