"""Spans for a library's own subscribers, which it calls in its own way."""

import asyncio
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from otelhooks.core import probes
from otelhooks.core.emission import Emission
from otelhooks.core.probes import Outcome
from otelhooks.core.subscriptions import Subscriber


class Verdict:
    """Set `outcome` for a call that denied, or whose exception is only control flow."""

    outcome: Outcome | None = None
    reason: str | None = None
    error: BaseException | None = None


@contextmanager
def timed(emission: Emission, subscriber: Subscriber) -> Iterator[Verdict]:
    verdict = Verdict()
    call = probes.active.call(emission, subscriber) if probes.active else None
    if call is not None:
        task = asyncio._get_running_loop() and asyncio.current_task()
        call.awaits(task and task.get_coro(), roams=True)
    try:
        yield verdict
    except BaseException as error:
        if verdict.outcome is None and isinstance(error, Exception):
            verdict.outcome, verdict.error = "error", error
        verdict.outcome = verdict.outcome or "cancelled"
        raise
    finally:
        if call is not None:
            call.end(verdict.outcome or "allow", verdict.error, verdict.reason)


class Overlay:
    """`target` with some attributes replaced: a `self` to give a library's method."""

    def __init__(self, target: object, **replaced: object) -> None:
        vars(self).update(replaced, _target=target)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._target, name, value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # For isinstance.
        return type(self._target)


def is_traced_by_another(package: str) -> bool:
    """Whether some other OpenTelemetry instrumentor is already making spans for `package`."""
    module = sys.modules.get("opentelemetry.instrumentation.instrumentor")
    classes = module.BaseInstrumentor.__subclasses__() if module else []
    made = (cls._instance for cls in classes if cls._instance is not None)
    active = [each for each in made if each.is_instrumented_by_opentelemetry]
    needs = (need for each in active for need in each.instrumentation_dependencies())
    return any(re.split(r"[^\w-]", need)[0].lower() == package for need in needs)
