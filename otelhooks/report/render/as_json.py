"""`otelhooks report --json`. Its keys are a contract: a release only adds to them."""

from typing import Any

from msgspec import to_builtins

from otelhooks.report.index.snapshot import Snapshot
from otelhooks.report.reading import items
from otelhooks.report.views import boards, denials, jobs, operations, recording
from otelhooks.report.views.comparison import SubscriberChange
from otelhooks.report.views.distributions import Spread
from otelhooks.report.views.operations import OperationSummary, RunSummary
from otelhooks.report.views.spending import Spending
from otelhooks.report.views.subscribers import SubscriberSummary
from otelhooks.telemetry.slow_calls.explanation import Queries

Json = dict[str, Any]

MAX_RUNS = 10_000
MAX_WAITING = 1000


def report(
    snapshot: Snapshot, subscribers: list[SubscriberSummary], changes: list[SubscriberChange] | None
) -> Json:
    statuses, runs = boards.statuses(snapshot), snapshot.of_kind(items.RUN)
    newest = runs.first("newest", MAX_RUNS)
    return {
        "format": 1,
        "seconds": recording.seconds(snapshot, any(row.spread.estimated for row in subscribers)),
        "spans": recording.spans(snapshot).count,
        "skipped_lines": snapshot.skipped_lines,
        "details_from": snapshot.details_from and snapshot.details_from / 1e9,
        "programs": [
            {
                "name": p.name,
                "start": p.start / 1e9,
                "end": p.end / 1e9,
                "processes": len(p.processes),
            }
            for p in recording.programs(snapshot)
        ],
        "events": {name: of.count for name, of in recording.events(snapshot).items()},
        "subscribers": [_subscriber(snapshot, row) for row in subscribers],
        "denials": [
            {
                key: getattr(row, key)
                for key in ("by", "event", "reason", "count", "tools", "enforced")
            }
            for row in denials.denials(snapshot)
        ],
        "statuses": [
            {"board": s.board, "status": s.name, "now_there": s.now_there, "stuck": s.now_stuck}
            | to_builtins(s.spread)
            for s in statuses
        ],
        "waiting": [
            {
                "board": row.status.board,
                "task": row.arrival.key,
                "status": row.status.name,
                "seconds": row.seconds,
                "stuck": row.is_stuck,
            }
            for row in boards.waiting(snapshot, statuses, MAX_WAITING)
        ],
        "jobs": [_job(job) for job in jobs.jobs(snapshot)],
        "drops": [{"item": i, "reason": r, "count": n} for i, r, n in recording.drops(snapshot)],
        "agents": [
            _operation(row, "runs") | _spent(row.spending) for row in operations.agents(snapshot)
        ],
        "models": [
            _operation(row, "calls") | _spent(row.spending) for row in operations.models(snapshot)
        ],
        "tools": [_operation(row, "calls") for row in operations.tools(snapshot)],
        "runs": [_run(RunSummary(item)) for item in reversed(newest)],
        "runs_left_out": runs.count - len(newest),
        **({} if changes is None else {"against": to_builtins(changes)}),
    }


def _spread(spread: Spread, counts: str) -> Json:
    found: Json = to_builtins(spread)
    return {counts: found.pop("count"), **found}


def _subscriber(snapshot: Snapshot, row: SubscriberSummary) -> Json:
    return {
        "name": row.name,
        "location": row.location or None,
        **_spread(row.spread, "calls"),
        "errors": row.errors.count,
        "denials": row.denials,
        "failed_open": row.calls.where(failed_open=True).count,
        "never_returned": len(row.hung),
        "interrupted": row.was_interrupted,
        "ignored": row.is_ignored,
        "slow": row.worst is not None,
        "cause": row.cause,
        "advice": row.advice or None,
        "waited_on": row.details.waited_on or None,
        "queries": _queries(row.queries),
        "slow_call_queries": _queries(row.details.queries),
        "slow_at": (row.example and row.example.labels.slow_at) or None,
        "stack": to_builtins(row.stack(snapshot)),
        "queued_behind": row.queued_behind,
        "max_queue_wait": row.longest_in_backlog,
    }


def _queries(queries: Queries) -> Json | None:
    total, repeated, place = queries
    return {"total": total, "repeated": repeated, "at": place or None} if total else None


def _job(job: jobs.JobSummary) -> Json:
    return {
        "name": job.name,
        "endings": {ending: attempts.count for ending, attempts in job.endings.items()},
        "error_types": {error: of.count for error, of in job.failures.by("error").items() if error},
        "wait": to_builtins(job.wait),
        "run": to_builtins(job.run),
    }


def _operation(row: OperationSummary, counts: str) -> Json:
    return {
        "name": row.name,
        **_spread(row.spread, counts),
        counts: row.calls.count,
        "errors": row.errors.count,
        "denials": row.denials.count,
    }


def _spent(spending: Spending) -> Json:
    usage = spending.usage
    return {
        "input_tokens": usage.input,
        "output_tokens": usage.output,
        "cache_read_tokens": usage.cache_read,
        "cache_write_tokens": usage.cache_write,
        "cost": spending.cost,
    }


def _run(run: RunSummary) -> Json:
    item, totals = run.item, run.totals
    return {
        "id": item.key,
        "trace_id": item.trace,
        "parent": item.call or None,
        "agent": item.labels.name,
        "start": item.at / 1e9,
        "seconds": item.length / 1e9,
        "outcome": item.labels.outcome,
        "error_type": item.labels.error or None,
        "time_in": run.times,
        "model_calls": run.model_calls,
        "tool_calls": totals.tool_calls,
        "denials": totals.denials,
        "errors": totals.errors,
        **_spent(run.spending),
    }
