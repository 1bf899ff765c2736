"""Waiting for a class in the script, or in a module that is still running its top level.

No import hook reports those, so we trace that module's top-level lines until the class exists.
"""

import dis
import sys
import traceback
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

_waiting: list[tuple[ModuleType, str, Callable[[], object]]] = []


def is_script(module: str) -> bool:
    """Whether `module` is what this process runs as `__main__`."""
    if sys.argv[:1] == ["-m"]:  # At start-up, before Python has found the file.
        return module in ("__main__", sys.orig_argv[-len(sys.argv)].removeprefix("-m"))
    spec = getattr(sys.modules.get("__main__"), "__spec__", None)
    return module in ("__main__", spec.name if spec else Path("".join(sys.argv[:1])).stem)


def is_running(module: ModuleType) -> bool:
    """Whether we have been called, however indirectly, from `module`'s own top level."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(f.f_globals is vars(module) and f.f_code.co_name == "<module>" for f in frames)


def when_defined(module: ModuleType, name: str, then: Callable[[], object]) -> None:
    """Call `then` once `module` has `name`, or no longer can; at once if a debugger is tracing."""
    if sys.gettrace() not in (None, _on_call):
        then()
        return
    _waiting.append((module, name, then))
    sys.settrace(_on_call)
    for frame, _ in traceback.walk_stack(sys._getframe()):
        frame.f_trace = frame.f_trace or _on_call(frame, "call", None)


def _on_call(frame: FrameType, event: str, _: Any) -> Any:
    code = frame.f_code
    # Code that a module passes to `exec` has its globals too, but not its file.
    file = frame.f_globals.get("__file__", code.co_filename)
    if code.co_name != "<module>" or code.co_filename != file:
        return None
    return _on_line if any(vars(module) is frame.f_globals for module, *_ in _waiting) else None


def _on_line(frame: FrameType, event: str, _: Any) -> Any:
    for waiter in list(_waiting):
        module, name, then = waiter
        if vars(module) is not frame.f_globals:
            continue
        if name in frame.f_globals or event == "return" or not _may_yet_define(frame, name):
            _waiting.remove(waiter)
            # A helper process, run with -c, is not the script that the rule meant.
            if name in frame.f_globals or "__file__" in frame.f_globals:
                then()
    if not _waiting and sys.gettrace() is _on_call:
        sys.settrace(None)
    return _on_line


def _may_yet_define(frame: FrameType, name: str) -> bool:
    """Whether a later line may assign `name`. If not we stop tracing, which slows the program."""
    offset, line = _last_binding(frame.f_code, name)
    return frame.f_lasti <= offset or frame.f_lineno <= line


@lru_cache(maxsize=16)
def _last_binding(code: CodeType, name: str) -> tuple[int, int]:
    """The offset and the line of the last statement that assigns `name`, or imports `*`."""
    bindings = [
        step
        for step in dis.get_instructions(code)
        if (step.opname in ("STORE_NAME", "STORE_GLOBAL") and step.argval == name)
        or step.opname == "IMPORT_STAR"
        or step.argrepr == "INTRINSIC_IMPORT_STAR"
    ]
    lines = [step.positions.lineno or 0 for step in bindings if step.positions]
    return max((step.offset for step in bindings), default=-1), max(lines, default=-1)
