"""Keeps our exports out of the way of forks.

A child forked in the middle of a gRPC call may send it again, or abort.
"""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from otelhooks.core import unpatched
from otelhooks.core.blocks import Steps, block
from otelhooks.core.unpatched import at_fork
from otelhooks.runtime.process import threads

_CANCELLING_TAKES = 0.2

Cancel = Callable[[], bool]
"""Interrupts an export, and says whether that could be done."""

_forking = unpatched.RLock()
_exports: dict[Cancel, float] = {}


@block
def exporting(grace: float, cancel: Cancel) -> Steps[None]:
    """Mark an export. A fork waits until it is `grace` seconds old, and then calls `cancel`."""
    with _forking:
        _exports[cancel] = time.monotonic() + grace
    yield
    _exports.pop(cancel, None)


def put_off(seconds: float) -> AbstractContextManager[None]:
    """A block for whose end a fork waits, until it is `seconds` old."""
    return exporting(seconds, lambda: False)


def _wait_for_exports() -> None:
    for cancel, deadline in list(_exports.items()):
        if not _ends_by(deadline, cancel) and cancel():
            _ends_by(time.monotonic() + _CANCELLING_TAKES, cancel)


def _ends_by(deadline: float, export: Cancel) -> bool:
    while export in _exports and time.monotonic() < deadline:
        threads.sleep(0.001)
    return export not in _exports


# Before a fork, Python calls the hooks in the opposite order.
at_fork(before=_wait_for_exports, after_in_child=_exports.clear)
at_fork(before=_forking.acquire, after_in_parent=_forking.release, after_in_child=_forking.release)
