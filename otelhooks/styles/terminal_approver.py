"""An approver that asks the person at the terminal."""

import asyncio
import sys
import threading
from collections.abc import Awaitable

from otelhooks.core.context import current_emission
from otelhooks.core.results import Decision, HookResult
from otelhooks.core.text import printable, refusal

_one_at_a_time = threading.Lock()


def ask_at_terminal(ask: Decision) -> HookResult | Awaitable[HookResult]:
    """For `set_approver`. Only "y" or "yes" approves. With no terminal on stdin, it denies."""
    emission = current_emission.get()
    return asyncio.to_thread(_ask, ask) if emission and emission.awaited else _ask(ask)


def _ask(ask: Decision) -> HookResult:
    if sys.stdin is None or not sys.stdin.isatty():
        return HookResult.deny(refusal("There is no terminal at which to ask", ask.reason))
    with _one_at_a_time:
        # The question may quote a model, which must not get to repaint the screen.
        print(f"{printable(str(ask.reason))} [y/N] ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
    if answer.strip().lower() in ("y", "yes"):
        return HookResult.allow()
    return HookResult.deny(refusal("Refused at the terminal", ask.reason))
