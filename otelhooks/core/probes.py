"""The one seam through which telemetry watches the pipeline.

No method of a probe may raise. With none installed, the pipeline skips all of this.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import Context
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from otelhooks.core.emission import Emission
    from otelhooks.core.subscriptions import Subscriber

Outcome = Literal["allow", "deny", "block", "ask", "error", "timeout", "cancelled"]
Carrier = Mapping[str, str]
"""Trace context as text, so that it can cross a thread, a queue or a process."""


NAME_FIELDS = {
    "agent": "agent_name",
    "llm": "model",
    "tool": "tool_name",
    "step": "step_name",
    "job": "job_name",
}
"""Each kind of work, and the field that names one."""


class Clock(Protocol):
    """Measures one call of one subscriber. It is ended in the context in which it was started."""

    def awaits(self, awaitable: object) -> None:
        """The subscriber returned `awaitable`, in which the call continues."""

    def step_aside(self) -> None:
        """Stop the call's span being current, so that the call may be ended in another context."""

    def pause(self) -> None:
        """The time from here until `resume` is not the subscriber's own."""

    def resume(self) -> None: ...

    def returned(self) -> None:
        """The same as `end("allow")`, and quicker."""

    def end(
        self,
        outcome: Outcome,
        error: BaseException | None = None,
        reason: str | None = None,
        *,
        enforced: bool = False,
        fails_open: bool = False,
    ) -> None:
        """Only the first ending counts, so a caller that is interrupted can simply end it again.

        The keywords are for a library's subscriber: the library obeys its denial, or goes ahead
        although this guard has raised.
        """


class Work(Protocol):
    """A job or an operation, which may start in one thread or task and end in another."""

    def current(self) -> AbstractContextManager[object]:
        """Make this work the parent of whatever happens inside the block."""

    def step(self) -> AbstractContextManager[object]:
        """Like `current`, for one step of a generator.

        It resumes under any span that it left open.
        """

    def current_while(self, holds: Callable[[], bool]) -> Callable[[bool], bool] | None:
        """Make this work the parent from here on, whenever `holds()`.

        Returns `undo(force)`, which does nothing and returns False if something else is on top.
        """

    def end(self, outcome: Outcome, fields: Mapping[str, Any], at: int | None = None) -> None:
        """End the work, once. `fields["error"]` may be the exception that ended it."""


class Probe(Protocol):
    """What the pipeline tells telemetry. `telemetry/probe.py` is the real one."""

    def open(self, emission: Emission, heard: bool) -> None:
        """An emission begins; `heard` says whether any subscriber will be called."""

    def export(self, emission: Emission) -> None:
        """Export the event itself: at once, or for a decision when the hooks have reached it."""

    def count(self, emission: Emission) -> None:
        """Count the event without exporting it: an event system's events are too many to export."""

    def close(self, emission: Emission) -> None:
        """The emitter is about to get control back. A second call does nothing."""

    def call(
        self, emission: Emission, subscriber: Subscriber, of_library: bool = False, /
    ) -> Clock | None:
        """A subscriber is about to be called. None if its calls are not to be timed.

        A library's subscriber may move to another thread, and its span may step aside.
        """

    def work(
        self,
        kind: str,
        fields: Mapping[str, Any],
        source: str,
        parent: Carrier | None = None,
        *,
        has_span: bool = True,
        at: int | None = None,
    ) -> Work | None:
        """Start work below `parent`, or else below whatever is current; now, or `at` a past time.

        If `has_span` is false, another instrumentor makes the span, and we only measure the work.
        """

    def carrier(self) -> Carrier | None:
        """The current span, for `work` or `below` to take as a parent elsewhere."""

    def below(self, parent: Carrier) -> AbstractContextManager[object] | None:
        """Make `parent` the parent of whatever happens inside the block."""

    def put_back(self, before: Context) -> None:
        """Make current again the span that was current in `before`."""

    def settle(self) -> None:
        """Keep the current span current, whatever becomes of a `Work.current_while`."""

    def short_lived_forks(self) -> AbstractContextManager[object]:
        """A child that is forked and ends inside the block counts as part of this process."""

    def hears_libraries(self) -> bool:
        """Whether spans that a library makes through the global API go anywhere."""

    def exports_answers(self) -> bool:
        """Whether the settings let any content of a model's or a tool's answer out."""

    def hides_topic(self, source: str, topic: str | int) -> bool:
        """Whether an event that is named after `topic` must go by another name."""

    def dropped(self, reason: str, count: int = 1) -> None:
        """Count what the pipeline had to give up."""

    def unguarded(self, event: str, reason: str) -> None:
        """Count a call that the guards of `event` were not asked about in time."""


active: Probe | None = None
"""The probe in use. It is one for the process, as every registry is exported together."""
