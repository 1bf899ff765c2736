"""Waiting for a class in the script, or in a module that is still running its top level.

No import hook reports those, so we trace that module's top-level lines until the class exists.
"""

import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

_waiting: list[tuple[str, str, Callable[[], object]]] = []


def is_script(module: str) -> bool:
    """Whether `module` is what this process runs as `__main__`."""
    if sys.argv[:1] == ["-m"]:  # At start-up, before Python has found the file.
        return module == "__main__" or module in sys.orig_argv
    spec = getattr(sys.modules.get("__main__"), "__spec__", None)
    return module in ("__main__", spec.name if spec else Path("".join(sys.argv[:1])).stem)


def is_running(module: ModuleType) -> bool:
    """Whether we have been called, however indirectly, from `module`'s own top level."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(f.f_globals is vars(module) and f.f_code.co_name == "<module>" for f in frames)


def when_defined(module: str, name: str, then: Callable[[], object]) -> bool:
    """Call `then` once `module` has `name`, or has ended. False if a debugger holds the tracer."""
    if sys.gettrace() not in (None, _on_call):
        return False
    _waiting.append((module, name, then))
    sys.settrace(_on_call)
    for frame, _ in traceback.walk_stack(sys._getframe()):
        frame.f_trace = frame.f_trace or _on_call(frame, "call", None)
    return True


def _on_call(frame: FrameType, event: str, _: Any) -> Any:
    code = frame.f_code
    if code.co_name != "<module>" or code.co_filename != frame.f_globals.get("__file__"):
        return None
    return _on_line if any(w[0] == frame.f_globals.get("__name__") for w in _waiting) else None


def _on_line(frame: FrameType, event: str, _: Any) -> Any:
    for waiter in list(_waiting):
        module, name, then = waiter
        if module == frame.f_globals["__name__"] and (name in frame.f_globals or event == "return"):
            _waiting.remove(waiter)
            then()
    if not _waiting and sys.gettrace() is _on_call:
        sys.settrace(None)
    return _on_line
