"""Says at exit what we could not see: rules that heard nothing, and frameworks that we lack."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from otelhooks.core.text import some
from otelhooks.loading import blind_spots, hints
from otelhooks.loading.loader import loader
from otelhooks.patching.engine import is_covered, patches
from otelhooks.telemetry import names

if TYPE_CHECKING:
    from otelhooks.telemetry.metrics.totals import Totals

_MAX_EXAMPLES = 3
_HINT = "hint"


class RuleInEffect(NamedTuple):
    """What a process knows of a rule that it applied. Children send theirs to the top process."""

    kind: str
    target: str
    source: str
    if_silent: str
    """The likely cause if it hears nothing. Empty if an integration covers the target instead."""


def rules_in_effect() -> Iterator[RuleInEffect]:
    for patch in list(patches):
        if patch.report.kind and patch.status == "applied":
            if_silent = "" if is_covered(patch.report.subject) else patch.report.if_silent
            yield RuleInEffect(patch.report.kind, patch.target, patch.report.source, if_silent)


def hints_to_pass_on(imported_first: Iterable[str]) -> Iterator[tuple[str, str]]:
    """This process's hints. They travel with its rules, since only a child may have the library."""
    return ((_HINT, hint) for hint in hints.hints(imported_first))


def notes(summary: bool, totals: "Totals") -> Iterator[str]:
    """One sentence for each gap. A missing rule was warned of, so only a `summary` repeats it."""
    in_effect = sorted(RuleInEffect(*each) for each in totals.rules if each[0] != _HINT)
    for patch in loader.rules.values():
        never = patch.status == "pending" or (summary and patch.status == "missing")
        if never and not any((patch.report.kind, patch.target) == rule[:2] for rule in in_effect):
            yield f"The rule for {patch.target} never applied: {patch.reason}"
    for rule in {each[:2]: each for each in in_effect}.values():
        yield from (f"The rule for {rule.target} {flaw}" for flaw in _flaws(rule, totals))
    for framework in blind_spots.imported(loader.entries) if summary else ():
        yield f"otelhooks doesn't cover {framework}: {blind_spots.CONSEQUENCE}"
    if summary and _has_heard_nothing(totals):
        yield from sorted(each[1] for each in totals.rules if each[0] == _HINT)


def _has_heard_nothing(totals: "Totals") -> bool:
    metrics = (names.EVENTS, names.HANDLER_DURATION)
    return not (totals.worst or any(any(totals.points.of(each)) for each in metrics))


def _flaws(rule: RuleInEffect, totals: "Totals") -> Iterator[str]:
    if rule.kind == "bus":
        if not totals.has_timed(rule.source):
            yield f"timed no subscriber: {rule.if_silent}"
    elif not totals.has_events_from(rule.source) and rule.if_silent:
        yield f"heard nothing: {rule.if_silent}"
    if tasks := totals.histories.with_gaps(rule.source):
        yield (
            f"has a gap in the history of {some(len(tasks), 'task')} "
            f"({', '.join(tasks[:_MAX_EXAMPLES])}): another program made a change, or code that "
            "the rule can't hear. `otelhooks doctor` may know a better rule"
        )
    waiting = totals.jobs.count(rule.source, "submitted") - totals.jobs.count(rule.source, "taken")
    if rule.kind == "jobs" and waiting > 0:
        yield (
            f"heard of {some(waiting, 'job')} that never started: if a worker ran them, run it "
            "under otelhooks too, and name its method with `run`"
        )
