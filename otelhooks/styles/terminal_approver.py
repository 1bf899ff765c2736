"""An approver that asks the person at the terminal."""

import select
import sys
import threading
from collections.abc import Awaitable

from otelhooks.core import loops
from otelhooks.core.blocks import Steps, block
from otelhooks.core.emission import current_emission
from otelhooks.core.results import Decision, HookResult
from otelhooks.core.text import printable, refusal

_LOOK_EVERY = 0.02

_one_at_a_time = threading.Lock()
_abandoned = threading.Event()
"""Set once a prompt has timed out or been cancelled, until the next one."""


def ask_at_terminal(ask: Decision) -> HookResult | Awaitable[HookResult]:
    """An approver that asks the person at the terminal. Pass it to `set_approver`.

    The question goes to stderr, and only "y" or "yes" approves. If stdin is no terminal, it denies.
    """
    if sys.stdin is None or not sys.stdin.isatty():
        return HookResult.deny(refusal("There is no terminal at which to ask", ask.reason))
    emission = current_emission.get()
    if emission and emission.awaited:
        return _ask_on_a_loop(ask)
    with _one_at_a_time, _prompting(ask):
        return _read_answer(ask)


async def _ask_on_a_loop(ask: Decision) -> HookResult:
    """Poll for the answer. A thread would go on reading once cancelled, and take the next one."""
    while not _one_at_a_time.acquire(blocking=False):
        await loops.sleep(_LOOK_EVERY)
    try:
        with _prompting(ask):
            while not _has_input():
                await loops.sleep(_LOOK_EVERY)
            return _read_answer(ask)
    finally:
        _one_at_a_time.release()


@block
def _prompting(ask: Decision) -> Steps[None]:
    if _abandoned.is_set():  # A late "y" was meant for the last question.
        _abandoned.clear()
        _discard_input()
    # The question may quote a model, which must not get to repaint the screen.
    print(f"{printable(str(ask.reason))} [y/N] ", end="", file=sys.stderr, flush=True)
    if (yield) is not None:
        _abandoned.set()
        print("(withdrawn)", file=sys.stderr, flush=True)


def _read_answer(ask: Decision) -> HookResult:
    if sys.stdin.readline().strip().lower() in ("y", "yes"):
        return HookResult.allow()
    return HookResult.deny(refusal("Refused at the terminal", ask.reason))


if sys.platform == "win32":
    import msvcrt

    _has_input = msvcrt.kbhit

    def _discard_input() -> None:
        while msvcrt.kbhit():
            msvcrt.getwch()

else:

    def _has_input() -> bool:
        return bool(select.select([sys.stdin], [], [], 0)[0])

    def _discard_input() -> None:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
