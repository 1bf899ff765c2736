"""What needs attention: what hung, was slow, was denied, failed, got stuck or was lost."""

from collections.abc import Iterator

from otelhooks.core.text import duration, some
from otelhooks.report.index.selection import Selection
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages.addresses import Address, to, to_calls, to_item
from otelhooks.report.pages.parts import FindingCard, Note, Text
from otelhooks.report.pages.pieces import notes, searching, tables, wording
from otelhooks.report.reading import items
from otelhooks.report.views import boards, denials, jobs, recording
from otelhooks.report.views.subscribers import SubscriberSummary
from otelhooks.telemetry.slow_calls.explanation import Queries

_MAX_HUNG = 20
_LARGE_SHARE = 0.1
_NOTICEABLE_SECONDS = 0.1
_MAX_ERROR_TYPES = 3
_KINDS_THAT_FAIL = (
    (items.RUN, "Run failed", "agents", "/runs"),
    (items.MODEL, "Model failed", "models", "/tools"),
    (items.TOOL, "Tool failed", "tools", "/tools"),
    (items.HOOK, "Hook failed", "subscribers", "/subscribers"),
)


def hung_and_slow(
    snapshot: Snapshot, rows: list[SubscriberSummary], limit: int
) -> Iterator[FindingCard | Note]:
    by_longest = sorted(rows, key=lambda row: -row.spread.max)
    hung = [row for row in by_longest if row.hung]
    slow = [row for row in by_longest if not row.hung and row.was_late]
    for found, most, which in ((hung, max(limit, _MAX_HUNG), "hung"), (slow, limit, "were slow")):
        yield from (of_subscriber(snapshot, row) for row in found[:most])
        yield from notes.left_out(len(found) - most, f"that {which}", "/subscribers")


def quick_but_costly(snapshot: Snapshot, rows: list[SubscriberSummary]) -> Iterator[FindingCard]:
    """Findings on subscribers that are never slow, and yet take a large share of the time."""
    seconds = recording.seconds(snapshot, by_metrics_too=True)
    for row in rows:
        total, calls = row.spread.total, row.spread.count
        # Queries load the database as well, so they are worth a word at any share of the run.
        share_of_run = 0 if row.queries.total else _LARGE_SHARE * seconds
        is_costly = total >= max(share_of_run, _NOTICEABLE_SECONDS)
        if not row.was_late and (is_costly or row.queries.are_in_a_loop(calls)):
            share = f"took {duration(total)} in {duration(seconds)}"
            name = Text(row.name, to_calls(row.calls), "name")
            text = Text(f"{share}, at {duration(total / calls)} a call{_and(row.queries)}")
            links = [Text(some(calls, "call"), to_calls(row.calls))]
            yield FindingCard("Adds up", "slow", [name, text], advice=row.advice, links=links)


def _and(queries: Queries) -> str:
    return f": {queries}" if queries.total else ""


def of_subscriber(snapshot: Snapshot, row: SubscriberSummary) -> FindingCard:
    links = [Text("Open its trace", to_item(row.example))] if row.example else []
    if slow := row.slow.count:
        share = f"{slow:,} slow of {some(row.spread.count, 'call')}"
        links.append(Text(share, to_calls(row.slow, order="longest")))
    return FindingCard(
        "Hung" if row.hung else "Slow",
        "failed" if row.hung else "slow",
        [Text(row.name, to_calls(row.calls), "name"), Text(_headline(row))],
        wording.stack(row.stack(snapshot)),
        row.advice,
        links,
    )


def _headline(row: SubscriberSummary) -> str:
    if row.worst is None or row.example is None:
        wait = duration(row.longest_in_backlog)
        return f"sat in the queue for up to {wait}, behind {row.queued_behind}"
    doing = wording.slow_cause(row.example.labels) + _and(row.details.queries)
    if row.hung:
        return f"had not returned after {duration(row.worst.time / 1e9)}, {doing}"
    took = "was interrupted after" if row.was_interrupted else "took up to"
    return f"{took} {duration(row.spread.max)}, {doing}"


def failed_open(rows: list[SubscriberSummary], limit: int) -> Iterator[FindingCard | Note]:
    guards = [
        (row.name, calls) for row in rows if (calls := row.calls.where(failed_open=True)).count
    ]
    for name, calls in guards[:limit]:
        crashes = f"crashed {some(calls.count, 'time')}"
        yield _failures("Failed open", name, calls, crashes, ", and the call went ahead unguarded")
    yield from notes.left_out(len(guards) - limit, "that failed open", "/subscribers")


def others(snapshot: Snapshot, address: Address, limit: int) -> Iterator[FindingCard | Note]:
    for find in (_denials, _failed_jobs, _stuck_tasks, _drops, _errors):
        yield from find(snapshot, address, limit)


def _denials(snapshot: Snapshot, address: Address, limit: int) -> Iterator[FindingCard | Note]:
    rows = [row for row in denials.denials(snapshot) if address.finds(*row.words)]
    for row in rows[:limit]:
        links = _links(row.calls, "denial") if row.calls else [Text(some(row.count, "denial"))]
        yield FindingCard("Denied", "denied", tables.denial(row), links=links)
    yield from notes.left_out(len(rows) - limit, "kinds of denial", "/denials")


def _failed_jobs(snapshot: Snapshot, address: Address, limit: int) -> Iterator[FindingCard | Note]:
    rows = [job for job in jobs.jobs(snapshot) if searching.narrowed(job.failures, address).count]
    for job in sorted(rows, key=lambda job: -job.failures.count)[:limit]:
        share = f"failed in {job.failures.count:,} of {some(job.attempts.count, 'attempt')}"
        yield _failures("Job failed", job.name, job.failures, share)
    yield from notes.left_out(len(rows) - limit, "jobs with failures", "/jobs")


def _stuck_tasks(snapshot: Snapshot, address: Address, limit: int) -> Iterator[FindingCard | Note]:
    rows = [s for s in boards.statuses(snapshot) if s.now_stuck and address.finds(s.board, s.name)]
    for status in rows[:limit]:
        (longest,) = boards.waiting(snapshot, [status], 1)
        task, where = longest.arrival.key, wording.status(status.board, status.name)
        text = f"has been in {where} for {duration(longest.seconds)}"
        if status.spread.count:
            text += f", where 95% of stays end within {duration(status.spread.p95)}"
        there = Text(f"{status.now_there:,} there", to_calls(status.ever, order="still there"))
        name = Text(f"Task {task}", to("/task", id=task), "name")
        yield FindingCard(
            "Stuck", "slow", [name, Text(text)], links=[Text(f"{status.now_stuck:,} stuck"), there]
        )
    yield from notes.left_out(len(rows) - limit, "statuses with stuck tasks", "/board")


def _drops(snapshot: Snapshot, address: Address, limit: int) -> Iterator[FindingCard | Note]:
    """A finding for every kind of drop. There are few kinds, and no other page shows them."""
    for item, reason, count in recording.drops(snapshot):
        if address.finds(item, reason):
            yield FindingCard(
                "Dropped", "quiet", [Text(item, style="name"), Text(f"{reason}: {count:,} lost")]
            )


def _errors(snapshot: Snapshot, address: Address, limit: int) -> Iterator[FindingCard | Note]:
    for kind, label, which, tab in _KINDS_THAT_FAIL:
        failed = searching.narrowed(snapshot.of_kind(kind).where(outcome=items.FAILED), address)
        rows = sorted(failed.by("name").items(), key=lambda row: -row[1].count)
        for name, calls in rows[:limit]:
            yield _failures(label, name, calls, f"failed {some(calls.count, 'time')}")
        yield from notes.left_out(len(rows) - limit, f"{which} with errors", tab)


def _failures(
    label: str, name: str, calls: Selection, what: str, and_then: str = ""
) -> FindingCard:
    types = sorted(calls.by("error").items(), key=lambda pair: -pair[1].count)
    named = [error for error, _ in types if error]
    shown = named if len(named) <= _MAX_ERROR_TYPES else [*named[:_MAX_ERROR_TYPES], "others"]
    text = f"{what}, with {' or '.join(shown)}" if named else what
    about = [Text(name or "(unnamed)", to_calls(calls), "name"), Text(text + and_then)]
    return FindingCard(label, "failed", about, links=_links(calls, "failure"))


def _links(calls: Selection, noun: str) -> list[Text]:
    latest = [Text("Open the latest", to_item(i)) for i in calls.first("newest", 1) if i.trace]
    return [*latest, Text(some(calls.count, noun), to_calls(calls))]
