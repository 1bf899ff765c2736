"""Each job's endings, and how long it waited and ran."""

from dataclasses import dataclass

from otelhooks.report.index.selection import Selection
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item
from otelhooks.report.views import ids
from otelhooks.report.views.distributions import Spread, spread_of

FAILED = ("failed", "lost")


@dataclass
class JobSummary:
    """All the attempts at the jobs of one name."""

    name: str
    attempts: Selection
    starts: Selection
    wait: Spread
    run: Spread

    @property
    def endings(self) -> dict[str, Selection]:
        return self.attempts.by("outcome")

    @property
    def not_ended(self) -> int:
        """The number of attempts that are still running, or whose worker was killed."""
        return max(self.starts.recorded - self.attempts.recorded, 0)

    @property
    def failures(self) -> Selection:
        return self.attempts.where(outcome=FAILED)


def jobs(snapshot: Snapshot) -> list[JobSummary]:
    ended, started = snapshot.of_kind(items.JOB), snapshot.of_kind(items.JOB_WAIT)
    rows = []
    for name in sorted({*ended.by("name"), *started.by("name")}):
        of_job, waits = ended.where(name=name), started.where(name=name)
        spreads = spread_of(waits, items.JOB_WAIT), spread_of(of_job, items.JOB)
        rows.append(JobSummary(name or "(unnamed)", of_job, waits, *spreads))
    return sorted(rows, key=lambda row: -row.run.total)


def history(snapshot: Snapshot, job: str) -> list[Item]:
    return [item for item in snapshot.with_key(job) if ids.owner_of(item.labels) == "job"]
