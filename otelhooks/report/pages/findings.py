"""What needs attention, the most urgent kind first."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from otelhooks.core.text import duration, some
from otelhooks.report.index.selection import Selection
from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.pages import tables, wording
from otelhooks.report.pages.addresses import Address, to, to_calls, to_item
from otelhooks.report.pages.parts import Finding, Note, Text
from otelhooks.report.reading import items
from otelhooks.report.views import boards, denials, jobs, recording
from otelhooks.report.views.subscribers import ADVICE, Subscriber

T = TypeVar("T")
_MAX_ERROR_TYPES = 3


def of_subscribers(
    snapshot: Snapshot, rows: list[Subscriber], limit: int
) -> Iterator[Finding | Note]:
    """Hangs, slow subscribers and guards that failed open."""

    def finding(row: Subscriber) -> Finding:
        return slowness(snapshot, row)

    hung = sorted((row for row in rows if row.hung), key=lambda row: -row.spread.max)
    slow = [row for row in rows if not row.hung and (row.worst or row.cause)]
    slow.sort(key=lambda row: -row.spread.max)
    yield from _first(hung, max(limit, 20), finding, "that hung", "/subscribers")
    yield from _first(slow, limit, finding, "that were slow", "/subscribers")
    crashed = [(row.name, row.calls.where(failed_open=True)) for row in rows]
    crashed = [(name, calls) for name, calls in crashed if calls.count]
    yield from _first(crashed, limit, _failed_open, "that failed open", "/subscribers")


def of_the_rest(snapshot: Snapshot, address: Address, limit: int) -> Iterator[Finding | Note]:
    """Denials, failed jobs, stuck tasks, drops, and then whatever else has raised."""
    denied = [
        d for d in denials.denials(snapshot) if address.finds(d.by, d.event, d.reason, *d.tools)
    ]
    yield from _first(denied, limit, _denial, "that denied", "/denials")
    failed = [job for job in jobs.jobs(snapshot) if job.failures.count and address.finds(job.name)]
    failed.sort(key=lambda job: -job.failures.count)
    yield from _first(failed, limit, _failed_job, "whose attempts failed", "/jobs")
    stuck = [s for s in boards.statuses(snapshot) if s.now_stuck and address.finds(s.board, s.name)]
    yield from _first(stuck, limit, lambda s: _stuck(snapshot, s), "with stuck tasks", "/board")
    for item, reason, count in recording.drops(snapshot):
        if address.finds(item, reason):
            text = f"{some(count, item.replace('_', ' '))} never arrived: {reason}"
            yield Finding("Dropped", "quiet", [Text(text)])
    for kind, tab in (
        (items.RUN, "/runs"),
        (items.MODEL, "/tools"),
        (items.TOOL, "/tools"),
        (items.HOOK, "/subscribers"),
    ):
        calls = snapshot.of_kind(kind).where(outcome=items.FAILED)
        raised = [(kind, name, of) for name, of in calls.by("name").items() if address.finds(name)]
        raised.sort(key=lambda row: -row[2].count)
        yield from _first(raised, limit, _raised, "with errors", tab)


def slowness(snapshot: Snapshot, row: Subscriber) -> Finding:
    links = []
    if row.example is not None:
        links.append(Text("Open its trace", to_item(row.example)))
    if slow := row.slow.count:
        links.append(
            Text(
                f"{slow:,} slow of {some(row.spread.count, 'call')}",
                to_calls(row.slow, order="longest"),
            )
        )
    if len(row.hung) > 1:
        stalls = to("/calls", kind=items.STALL, name=row.name, place=row.location, order="longest")
        links.append(Text(f"{len(row.hung):,} calls that hung", stalls))
    return Finding(
        *(("Hung", "failed") if row.hung else ("Slow", "slow")),
        text=[Text(row.name, to_calls(row.calls), "name"), Text(_headline(row))],
        stack=wording.stack(row.stack(snapshot)),
        advice=ADVICE.get(row.cause or "", ""),
        links=links,
    )


def _headline(row: Subscriber) -> str:
    if row.worst is None or row.example is None:
        wait = duration(row.longest_in_backlog)
        return f"sat in the queue for up to {wait}, behind {row.queued_behind}"
    doing = wording.doing(row.cause, row.example.labels.slow_at)
    if row.hung:
        return f"had not returned after {duration(row.worst.time / 1e9)}, {doing}"
    took = "was interrupted after" if row.was_interrupted else "took up to"
    return f"{took} {duration(row.spread.max)}, {doing}"


def _first(
    rows: Sequence[T], limit: int, finding: Callable[[T], Finding], what: str, tab: str
) -> Iterator[Finding | Note]:
    yield from map(finding, rows[:limit])
    if len(rows) > limit:
        yield Note([Text(f"And {len(rows) - limit:,} more {what}.", tab)])


def _failed_open(guard: tuple[str, Selection]) -> Finding:
    name, calls = guard
    crashes = f"crashed {some(calls.count, 'time')}{_with_errors(calls)}"
    text = f"{crashes}, and the library went ahead without it"
    return Finding("Failed open", "failed", _about(name, calls, text), links=_links(calls, "call"))


def _denial(row: denials.Denial) -> Finding:
    links = _links(row.calls, "denial") if row.calls else [Text(some(row.count, "denial"))]
    return Finding("Denied", "denied", tables.denial(row), links=links)


def _failed_job(job: jobs.Job) -> Finding:
    calls = job.failures
    text = (
        f"failed in {calls.count:,} of {some(job.attempts.count, 'attempt')}{_with_errors(calls)}"
    )
    return Finding(
        "Job failed", "failed", _about(job.name, calls, text), links=_links(calls, "failure")
    )


def _stuck(snapshot: Snapshot, status: boards.Status) -> Finding:
    (longest,) = boards.waiting(snapshot, [status], 1)
    task, where = longest.arrival.key, wording.status(status.board, status.name)
    usual = (
        f", where 95% of stays end within {duration(status.spread.p95)}"
        if status.spread.count
        else ""
    )
    return Finding(
        "Stuck",
        "slow",
        [
            Text(f"Task {task}", to("/task", id=task), "name"),
            Text(f"has been in {where} for {duration(longest.seconds)}{usual}"),
        ],
        links=[
            Text(
                f"{status.now_stuck:,} stuck, of {status.now_there:,} there",
                to_calls(status.ever, order="oldest untimed"),
            )
        ],
    )


def _raised(row: tuple[str, str, Selection]) -> Finding:
    kind, name, calls = row
    text = f"failed {some(calls.count, 'time')}{_with_errors(calls)}"
    return Finding(
        f"{kind.title()} failed", "failed", _about(name, calls, text), links=_links(calls, "error")
    )


def _about(name: str, calls: Selection, text: str) -> list[Text]:
    return [Text(name or "(unnamed)", to_calls(calls), "name"), Text(text)]


def _with_errors(calls: Selection) -> str:
    types = sorted(calls.by("error").items(), key=lambda pair: -pair[1].count)
    named = [name for name, _ in types if name]
    more = ["others"] if len(named) > _MAX_ERROR_TYPES else []
    return f", with {' or '.join([*named[:_MAX_ERROR_TYPES], *more])}" if named else ""


def _links(calls: Selection, noun: str) -> list[Text]:
    latest = [
        Text("Open the latest", to_item(item)) for item in calls.first("newest", 1) if item.trace
    ]
    return [*latest, Text(some(calls.count, noun), to_calls(calls))]
