"""What has been seen of one call while it ran, and what its span and the summary say of that."""

from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.totals import SlowCall
from otelhooks.telemetry.privacy import sanitise
from otelhooks.telemetry.privacy.sanitise import Scalar
from otelhooks.telemetry.slow_calls import stacks
from otelhooks.telemetry.slow_calls.cause import Samples
from otelhooks.telemetry.slow_calls.explanation import Details
from otelhooks.telemetry.slow_calls.queries import QueryCount
from otelhooks.telemetry.spans.links import InnerSpans


class Evidence:
    """A call's queries, the spans inside it and its stack samples. Most calls never have any."""

    samples: Samples | None = None
    stalled_for = 0.0
    """How long the call had run when it was last reported as stalled."""
    id: str | None = None
    """Ties those reports to the call's own span."""

    def __init__(self, shows_lines: bool) -> None:
        self._shows_lines = shows_lines
        self.queries = QueryCount(shows_lines)
        self.inner_spans = InnerSpans()

    def why(self, seconds: float) -> dict[str, Scalar]:
        """The attributes that say why the call has taken this long."""
        why: dict[str, Scalar] = {} if self.id is None else {names.CALL_ID: self.id}
        if found := self.samples and self.samples.finding():
            why[names.CAUSE] = found.cause
            if found.waited_on:
                why[names.WAITED_ON] = found.waited_on
            if found.stack and self._shows_lines:
                why[names.SLOW_AT] = sanitise.text(stacks.place(found.stack))
                why[names.CODE_STACK] = sanitise.text(stacks.text(found.stack))
        elif self.queries.may_explain(seconds):
            # Quick queries in a row can keep the GIL from the watcher, which then has no sample.
            why |= {names.CAUSE: names.WAITING, names.WAITED_ON: names.DATABASE}
        return why

    def summed(self, seconds: float, why: dict[str, Scalar], returned: bool) -> SlowCall:
        said = (names.CAUSE, names.SLOW_AT, names.WAITED_ON)
        cause, place, waited_on = (str(why.get(name, "")) for name in said)
        return SlowCall(seconds, cause, place, returned, Details(waited_on, self.queries.summed()))
