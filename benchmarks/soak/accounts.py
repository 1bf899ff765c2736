"""What happened, by sources that don't pass through otelhooks, against what otelhooks said."""

from collections import Counter

DROPPED = ("otelhooks.dropped", "otelhooks.dropped.item", "otelhooks.dropped.reason")


def what_happened(deployment, customers, model, jobs):
    """`customers` is the load's own count, and `jobs` is Celery's."""
    orders, refunds = deployment.count("order"), deployment.count("refund")
    done, failed = (deployment.count("order", f"status = '{s}'") for s in ("done", "failed"))
    questions, failed_jobs = customers["questions"], deployment.failed_jobs()
    events = {
        "kanban_task_created": orders,
        "kanban_task_moved": 2 * (done + failed),
        "kanban_task_done": done,
        "kanban_task_failed": failed,
        "job_submitted": customers["orders"],
        **dict.fromkeys(["job_started", "job_completed"], jobs),
        **dict.fromkeys(["before_agent", "before_tool", "after_agent", "interaction"], questions),
        **dict.fromkeys(["before_llm", "after_llm"], len(model.requests)),
        "after_tool": refunds,
        **dict.fromkeys(["on_error", "agent.tool_error"], customers["denials"]),
    }
    return {
        "exported events": events,
        "spans": {
            "job ship": jobs,
            "invoke_agent clerk": questions,
            "chat gpt-4o": len(model.requests),
            "execute_tool refund": questions,
            "hook limit_refunds": questions,
            "hook thank_customer": done,
            "hook audit": jobs,
        },
        "events": {**events, "django.post_save": orders + refunds},
        "subscriber calls": {
            "limit_refunds": questions,
            "thank_customer": done,
            "audit": jobs,
            "update_search_index": orders,
            "tell_accounts": refunds,
        },
        "denials": {"limit_refunds": customers["denials"]},
        "jobs": {"completed": jobs - failed_jobs, "failed": failed_jobs},
        "tokens": dict(zip(["input", "output"], model.tokens(), strict=True)),
    }


def delivery_rows(truth, backend, dropped_before_long_outage):
    drops = backend.totals(*DROPPED)
    lost_events, lost_spans = drops["event export_failed"], drops["span export_failed"]
    fired, arrived = Counter(truth["exported events"]), backend.events
    figures = f"{fired.total():,} fired, {arrived.total():,} arrived, {lost_events:,} dropped"
    if invented := arrived - fired:
        figures += f"; never fired: {dict(invented)}"
    yield "events", figures, fired.total() == arrived.total() + lost_events and not invented
    # Which other spans are made depends on timing, so those that were dropped are only a ceiling.
    missing = [made - backend.spans[name] for name, made in truth["spans"].items()]
    figures = f"{sum(truth['spans'].values()):,} made, {sum(missing):,} missing, "
    figures += f"{lost_spans:,} of all kinds dropped"
    yield "spans of operations and hooks", figures, min(missing) >= 0 and sum(missing) <= lost_spans
    yield "duplicates", f"{backend.duplicates:,}", not backend.duplicates
    figures = f"{backend.refusals:,} requests refused, {dropped_before_long_outage:,} dropped"
    yield "brief outage", figures, backend.refusals > 0 and not dropped_before_long_outage
    is_expected = set(drops) == {"event export_failed", "span export_failed"}
    yield "long outage", ", ".join(f"{n:,} {why}" for why, n in drops.items()), is_expected


def metric_rows(truth, backend):
    said = {
        "events": backend.totals("otelhooks.events", "otelhooks.event"),
        "subscriber calls": backend.totals("otelhooks.handler.duration", "otelhooks.subscriber"),
        "denials": backend.totals("otelhooks.denials", "otelhooks.decided_by"),
        "jobs": backend.totals("otelhooks.job.duration", "otelhooks.job.status"),
        "tokens": backend.totals("gen_ai.client.token.usage", "gen_ai.token.type", of="sum"),
    }
    return _compare("metrics", truth, said)


def recording_rows(truth, report, peak_size, out_max):
    [job], [model] = report["jobs"], report["models"]
    said = {
        "events": report["events"],
        "subscriber calls": {each["name"]: each["calls"] for each in report["subscribers"]},
        "denials": {each["name"]: each["denials"] for each in report["subscribers"]},
        "jobs": job["endings"],
        "tokens": {"input": model["input_tokens"], "output": model["output_tokens"]},
    }
    yield from _compare("recording", truth, said)
    yield "recording: torn lines", report["skipped_lines"], not report["skipped_lines"]
    was_trimmed = report["details_from"] is not None
    figures = f"peak {peak_size:,} of {out_max:,} bytes, {'' if was_trimmed else 'never '}trimmed"
    yield "recording: size", figures, was_trimmed and peak_size <= 1.1 * out_max


def _compare(source, truth, said):
    """Only the names in `truth` count: nothing else tells how often a callback ran, for one."""
    for what, counts in said.items():
        if what == "subscriber calls":
            counts = {name.rpartition(".")[2]: calls for name, calls in counts.items()}
        pairs = {name: (counts.get(name, 0), true) for name, true in truth[what].items()}
        wrong = [f"{name} {n:,} of {true:,}" for name, (n, true) in pairs.items() if n != true]
        total, true_total = map(sum, zip(*pairs.values(), strict=True))
        figures = "; ".join([f"{total:,} of {true_total:,}", *wrong])
        yield f"{source}: {what}", figures, total > 0 and not wrong
