"""Findings about what was denied, failed, got stuck or was lost."""

from collections.abc import Iterator

from otelhooks.core.text import duration, some
from otelhooks.report.index.selection import Selection
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.addresses import Address, to, to_calls, to_item
from otelhooks.report.pages.parts import Finding, Note, Text
from otelhooks.report.pages.pieces import notes, searching, tables, wording
from otelhooks.report.reading import items
from otelhooks.report.views import boards, denials, jobs, recording
from otelhooks.report.views.subscribers import Subscriber

_MAX_ERROR_TYPES = 3
_WHAT_RAISES = (
    (items.RUN, "Run failed", "agents", "/runs"),
    (items.MODEL, "Model failed", "models", "/tools"),
    (items.TOOL, "Tool failed", "tools", "/tools"),
    (items.HOOK, "Hook failed", "subscribers", "/subscribers"),
)


def failed_open(rows: list[Subscriber], limit: int) -> Iterator[Finding | Note]:
    guards = [
        (row.name, calls) for row in rows if (calls := row.calls.where(failed_open=True)).count
    ]
    for name, calls in guards[:limit]:
        crashes = f"crashed {some(calls.count, 'time')}"
        yield _failures("Failed open", name, calls, crashes, ", and the call went ahead unguarded")
    yield from notes.more(len(guards) - limit, "that failed open", "/subscribers")


def of_the_rest(snapshot: Snapshot, address: Address, limit: int) -> Iterator[Finding | Note]:
    for find in (_denials, _failed_jobs, _stuck_tasks, _drops, _errors):
        yield from find(snapshot, address, limit)


def _denials(snapshot: Snapshot, address: Address, limit: int) -> Iterator[Finding | Note]:
    rows = [row for row in denials.denials(snapshot) if address.finds(*row.words)]
    for row in rows[:limit]:
        links = _links(row.calls, "denial") if row.calls else [Text(some(row.count, "denial"))]
        yield Finding("Denied", "denied", tables.denial(row), links=links)
    yield from notes.more(len(rows) - limit, "kinds of denial", "/denials")


def _failed_jobs(snapshot: Snapshot, address: Address, limit: int) -> Iterator[Finding | Note]:
    rows = [job for job in jobs.jobs(snapshot) if searching.narrowed(job.failures, address).count]
    for job in sorted(rows, key=lambda job: -job.failures.count)[:limit]:
        share = f"failed in {job.failures.count:,} of {some(job.attempts.count, 'attempt')}"
        yield _failures("Job failed", job.name, job.failures, share)
    yield from notes.more(len(rows) - limit, "jobs with failures", "/jobs")


def _stuck_tasks(snapshot: Snapshot, address: Address, limit: int) -> Iterator[Finding | Note]:
    rows = [s for s in boards.statuses(snapshot) if s.now_stuck and address.finds(s.board, s.name)]
    for status in rows[:limit]:
        (longest,) = boards.waiting(snapshot, [status], 1)
        task, where = longest.arrival.key, wording.status(status.board, status.name)
        text = f"has been in {where} for {duration(longest.seconds)}"
        if status.spread.count:
            text += f", where 95% of stays end within {duration(status.spread.p95)}"
        there = Text(f"{status.now_there:,} there", to_calls(status.ever, order="still there"))
        name = Text(f"Task {task}", to("/task", id=task), "name")
        yield Finding(
            "Stuck", "slow", [name, Text(text)], links=[Text(f"{status.now_stuck:,} stuck"), there]
        )
    yield from notes.more(len(rows) - limit, "statuses with stuck tasks", "/board")


def _drops(snapshot: Snapshot, address: Address, limit: int) -> Iterator[Finding | Note]:
    """A finding for every kind of drop. There are few kinds, and no other page shows them."""
    for item, reason, count in recording.drops(snapshot):
        if address.finds(item, reason):
            yield Finding(
                "Dropped", "quiet", [Text(item, style="name"), Text(f"{reason}: {count:,} lost")]
            )


def _errors(snapshot: Snapshot, address: Address, limit: int) -> Iterator[Finding | Note]:
    for kind, label, which, tab in _WHAT_RAISES:
        failed = searching.narrowed(snapshot.of_kind(kind).where(outcome=items.FAILED), address)
        rows = sorted(failed.by("name").items(), key=lambda row: -row[1].count)
        for name, calls in rows[:limit]:
            yield _failures(label, name, calls, f"failed {some(calls.count, 'time')}")
        yield from notes.more(len(rows) - limit, f"{which} with errors", tab)


def _failures(label: str, name: str, calls: Selection, what: str, and_then: str = "") -> Finding:
    types = sorted(calls.by("error").items(), key=lambda pair: -pair[1].count)
    named = [error for error, _ in types if error]
    shown = named if len(named) <= _MAX_ERROR_TYPES else [*named[:_MAX_ERROR_TYPES], "others"]
    text = f"{what}, with {' or '.join(shown)}" if named else what
    about = [Text(name or "(unnamed)", to_calls(calls), "name"), Text(text + and_then)]
    return Finding(label, "failed", about, links=_links(calls, "failure"))


def _links(calls: Selection, noun: str) -> list[Text]:
    latest = [Text("Open the latest", to_item(i)) for i in calls.first("newest", 1) if i.trace]
    return [*latest, Text(some(calls.count, noun), to_calls(calls))]
