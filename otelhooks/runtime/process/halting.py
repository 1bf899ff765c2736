"""Halting the program's threads while we flush, since SIGTERM would have ended them at once.

If they ran on, they would start new work, and record as failed what the same signal has killed.
Each gets a profile function, which Python calls at its next call or return, and which waits.
"""

import ctypes
import sys
import threading
from collections.abc import Callable
from types import FrameType

from otelhooks.runtime.process import threads

_EXPORTING = (
    *(f"/otelhooks/{folder}/" for folder in ("export", "runtime", "telemetry")),
    *("/opentelemetry/sdk/", "/grpc/"),
)
"""A thread runs on while it is in this code, because the flush may need it or its locks."""

_c = ctypes.PyDLL(None)
_address = ctypes.c_void_p
_is_halted = False


def halt() -> None:
    global _is_halted
    if threads.green_library():  # Its greenlets wait for the main thread anyway.
        return
    _is_halted = True
    if sys.version_info >= (3, 12):
        threading.setprofile_all_threads(_wait)
        threading.setprofile(None)  # For threads that the flush starts.
        return
    state = _call(_c.PyInterpreterState_ThreadHead, _call(_c.PyInterpreterState_Get))
    while state:
        _c._PyEval_SetProfile(state, _wait_from_c, None)
        state = _call(_c.PyThreadState_Next, state)


def resume() -> None:
    """The process has survived: the first one in a container ignores the signal."""
    global _is_halted
    _is_halted = False


def _wait(*_: object) -> int:
    frame: FrameType | None = sys._getframe(1)
    while frame and not any(part in frame.f_code.co_filename for part in _EXPORTING):
        frame = frame.f_back
    while _is_halted and frame is None:
        threads.sleep(0.1)
    if not _is_halted:
        sys.setprofile(None)
    return 0


_wait_from_c = ctypes.PYFUNCTYPE(ctypes.c_int, _address, _address, ctypes.c_int, _address)(_wait)


def _call(function: Callable[..., int], *args: object) -> ctypes.c_void_p:
    function.restype = _address  # type: ignore[attr-defined]
    return _address(function(*args))
