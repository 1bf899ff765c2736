"""Who denied what, how often, and whether that was enforced."""

from dataclasses import dataclass

from otelhooks.report.index.selection import Selection
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.reading import items

_WHO = ("denied_by", "event", "is_ignored")


@dataclass
class DenialSummary:
    """The denials of one event by one subscriber, for one reason."""

    by: str
    event: str
    reason: str
    count: int
    tools: list[str]
    enforced: bool
    calls: Selection | None
    """None if the denials were only counted by a metric."""

    @property
    def words(self) -> list[str]:
        return [self.by, self.event, self.reason, *self.tools]


def recorded(snapshot: Snapshot) -> Selection:
    """Each denial once, though it may show as a subscriber's span and on an event too."""
    denying = snapshot.all().matching(lambda labels: labels.denied_by, kind=items.DENIAL)
    origins = {
        who: max((items.EVENT, items.SPAN), key=lambda origin: of.where(origin=origin).recorded)
        for who, of in denying.by(*_WHO).items()
    }
    return denying.matching(
        lambda it: it.origin == origins.get((it.denied_by, it.event, it.is_ignored))
    )


def denials(snapshot: Snapshot) -> list[DenialSummary]:
    detailed = recorded(snapshot)
    rows = [
        DenialSummary(
            by,
            event,
            reason,
            calls.count,
            sorted(filter(None, calls.by("tool"))),
            not ignored,
            calls,
        )
        for (by, event, ignored, reason), calls in detailed.by(*_WHO, "reason").items()
    ]
    known = {who: calls.count for who, calls in detailed.by(*_WHO).items()}
    counted = snapshot.all().matching(lambda it: it.denied_by and it.origin == items.METRIC)
    for (by, event, ignored), points in counted.by(*_WHO).items():
        count = max(of_metric.count for of_metric in points.by("kind").values())
        if (more := count - known.get((by, event, ignored), 0)) > 0:
            rows.append(DenialSummary(by, event, "", more, [], not ignored, None))
    return sorted(rows, key=lambda row: (-row.count, row.by))
